/* Adds to a finding the ops, the calls and the buffer that it tells of. */
#ifndef GUARD_FINDING_ACCESS_H
#define GUARD_FINDING_ACCESS_H

#include "reducers/findings/ledger.h"
#include "reducers/memory/memory.h"

void finding_add_op(struct finding *finding, const char *role, const struct op_label *op);

/* For what the host did itself, on no stream. */
struct finding_access *finding_add_host_action(struct finding *finding, const char *role,
                                               const char *name, const struct site *site);

void finding_set_buffer(struct finding *finding, const struct buffer *buffer);
void finding_set_tensor(struct finding *finding, enum dtype dtype, struct shape shape,
                        uint64_t element_count);

#endif

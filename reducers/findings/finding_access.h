/* Adds to a finding the ops and the calls that it tells of. */
#ifndef GUARD_FINDING_ACCESS_H
#define GUARD_FINDING_ACCESS_H

#include "common/results/finding.h"

struct finding_access *finding_add_op(struct finding *finding, const char *role,
                                      const struct op_label *op);

/* For what the host did itself, on no stream. */
struct finding_access *finding_add_host_action(struct finding *finding, const char *role,
                                               const char *name, const struct site *site);

#endif

/* The parts that all findings about values have in common. */
#ifndef GUARD_VALUE_FINDING_H
#define GUARD_VALUE_FINDING_H

#include "common/results/finding.h"
#include "reducers/provenance/recent_ops.h"

/* As finding_open. Sightings are one finding when their kinds, severities and keys are equal. */
struct finding *value_finding_open(const char *kind, enum severity severity, uint64_t key,
                                   const struct op_label *op);

/* The same for a finding that will name no other op. */
struct finding *value_finding_open_on(const char *kind, enum severity severity, uint64_t key,
                                      const struct op_label *op);

/* Tells one op of a model from every other, the same line in another layer included. */
uint64_t key_of_op(const struct op_label *op);

/* Takes the frames over. */
void value_finding_set_frames(struct finding *finding, struct frames frames);

#endif

/* Names what the reducers hand over. Calls must not overlap, or hold the reducers' lock. */
#ifndef GUARD_DESCRIBE_H
#define GUARD_DESCRIBE_H

#include "report/described.h"

/* The result borrows the summary's tensors. */
struct described_op describe_op(struct op_summary *summary);

/* Also gives each frame of the finding's stacks its text. */
void describe_finding(struct finding *finding, struct described_finding *described);
void described_finding_free(struct described_finding *described);

#endif

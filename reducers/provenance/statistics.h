/* Sums up a pending op's scans, tensor by tensor. */
#ifndef GUARD_STATISTICS_H
#define GUARD_STATISTICS_H

#include "common/results/summary.h"
#include "reducers/provenance/version.h"

/* NULL for an op with no floats. Its scans must have landed. The caller holds the one reference. */
struct op_summary *summary_of_op(const struct pending_op *pending);

/* For an op whose output was scanned only later, as an upload's is. */
struct op_summary *summary_of_writer(struct version *version);

#endif

/* Says who would answer for bad elements in an output that no input explains, and why. */
#ifndef GUARD_ATTRIBUTION_H
#define GUARD_ATTRIBUTION_H

#include "reducers/values/pending_ops.h"

struct producer producer_of(const struct pending_op *pending, const struct output *output,
                            bool has_unmeasured_inputs);

#endif

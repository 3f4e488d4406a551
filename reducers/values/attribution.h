/* Says who would answer for bad elements in an output that no input explains, and why. */
#ifndef GUARD_ATTRIBUTION_H
#define GUARD_ATTRIBUTION_H

#include "reducers/values/pending_ops.h"

struct producer producer_of(const struct pending_op *pending, const struct output *output,
                            bool has_unmeasured_inputs);

/* To be called once the output is judged. Notes an op that may have made its old values anew. */
void note_rival_of_origins(const struct pending_op *pending, const struct output *output);

/* If the op has bad outputs, a race with an op that was issued after it; otherwise NULL. */
const struct race *race_that_overtook(const struct pending_op *pending);

#endif

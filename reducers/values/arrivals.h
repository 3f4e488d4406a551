/* Finds out where an op takes the bad values that it reads and writes, and tells their origins. */
#ifndef GUARD_ARRIVALS_H
#define GUARD_ARRIVALS_H

#include "reducers/provenance/version.h"

/* What a bad value gains by passing through the op: a set of enum trait. */
unsigned traits_of_op(const struct pending_op *pending);
unsigned traits_at_birth(const struct pending_op *pending, const struct origin *origin);

/* To be called once the op's outputs are judged. */
void arrivals_note(const struct pending_op *pending);

/* From the op with that index on, which is not 0. */
enum gradient_state arrivals_gradients_since(uint64_t index);

#endif

/* Finds out where an op takes the bad values that it reads and writes, and tells their origins. */
#ifndef GUARD_ARRIVALS_H
#define GUARD_ARRIVALS_H

#include "reducers/provenance/version.h"

/* What a bad value gains by passing through the op: a set of enum trait. */
unsigned traits_of_op(const struct pending_op *pending);
unsigned traits_at_birth(const struct pending_op *pending, const struct origin *origin);

/* To be called once the op's outputs are judged. */
void arrivals_note(const struct pending_op *pending);

/* The index of the last op in which ranks summed a norm that came out NaN or inf, or 0. */
uint64_t arrivals_last_bad_norm(void);

#endif

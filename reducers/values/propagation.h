/* The rules by which an op's outputs inherit origins from its inputs, or start new ones. */
#ifndef GUARD_PROPAGATION_H
#define GUARD_PROPAGATION_H

#include "reducers/values/pending_ops.h"

/*
 * Judges the op's outputs, and tells origins of the sinks that they reach. Returns whether the
 * op is kept among the recent ones.
 */
bool propagate(struct pending_op *pending);

#endif

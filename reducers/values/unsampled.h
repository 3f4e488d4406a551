/* The ops between watch mode's samples, most of which have nothing to judge. */
#ifndef GUARD_UNSAMPLED_H
#define GUARD_UNSAMPLED_H

#include "reducers/values/pending_ops.h"

/*
 * If the op only computes on versions that are judged and carry no blame, leaves its outputs just
 * as judging it would, and returns true. Otherwise it changes nothing.
 */
bool unsampled_commit(const struct op *op);

/* For every other op, in the order of issue. */
void unsampled_note_op(struct pending_op *pending, const struct op *op);

#endif

/* The ops between watch mode's samples, most of which have nothing to judge. */
#ifndef GUARD_UNSAMPLED_H
#define GUARD_UNSAMPLED_H

#include "reducers/values/shadow_map.h"

/*
 * If the op only computes on versions that are judged and carry no blame, leaves its outputs just
 * as judging it would, and returns true. Otherwise it changes nothing.
 */
bool unsampled_commit(const struct op *op);

/* Leaves only the op's name on one of its outputs. */
void unsampled_store_output(const struct op *op, const struct access *access, const struct glance *inputs);

/* For every other op, in the order of issue. */
void unsampled_note_op(struct pending_op *pending, const struct op *op);

#endif

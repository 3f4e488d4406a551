/* The ops between watch mode's samples, most of which have nothing to judge. */
#ifndef GUARD_UNSAMPLED_H
#define GUARD_UNSAMPLED_H

#include "reducers/values/pending_ops.h"

/*
 * If the op only computes on values that are judged and carry no blame, leaves its outputs just as
 * judging its link would, and returns true. Otherwise it changes nothing.
 */
bool unsampled_commit(const struct op *op);

/* For every other op's link, in the order of issue. */
void unsampled_note_link(struct link *link, const struct op *op);

#endif

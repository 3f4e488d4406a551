/* Notes on fp16 values that are still finite, but close to either end of the type's range. */
#ifndef GUARD_RANGE_NOTES_H
#define GUARD_RANGE_NOTES_H

#include "reducers/values/pending_ops.h"

/* The op's scans must have landed. */
void note_range_of(const struct pending_op *pending, const struct output *output);

#endif

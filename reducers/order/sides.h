/* Describes an access as one side of a race that it may yet be in, and compares two sides. */
#ifndef GUARD_SIDES_H
#define GUARD_SIDES_H

#include "reducers/memory/memory.h"
#include "reducers/order/race.h"

bool access_is_checked(const struct op *op, size_t index);

/* It is filled in where it will stay, since it is too large to copy for each access. */
void side_describe(struct race_side *side, const struct op *op, const struct access *access);

/* Only the access and the buffer that it lies in. */
void side_describe_access(struct race_side *side, const struct op *op, const struct access *access);

/* Only the buffer. That and the stream may be NULL. */
void side_place(struct race_side *side, const struct buffer *buffer, const struct stream *stream);

enum overlap sides_overlap(const struct race_side *a, const struct race_side *b);

/* Whether every future race with the earlier access would be a race with the later one too. */
bool access_supersedes(const struct access *later, const struct access *earlier,
                       enum ordering ordering);

#endif

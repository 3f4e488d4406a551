/* The latest bytes that two ops used with no known order. A scan of those proves nothing. */
#ifndef GUARD_DISPUTES_H
#define GUARD_DISPUTES_H

#include "reducers/order/race.h"

/* The index is that of the later op. The race is given only if it is known and that op writes. */
void disputes_add(struct range range, uint64_t index, const struct race *race);

bool disputes_exist(void);

/* Whether the op with that index, or a later one, may have been in such a pair there. */
bool range_is_disputed(struct range range, uint64_t since);

/* A certain race there that was found only after this op, its earlier side, was issued. Or NULL. */
const struct race *race_found_after(struct range range, const struct op_label *op, uint64_t index);

#endif

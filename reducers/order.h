/* Finds pairs of accesses to the same bytes, one of them a write, that nothing orders. */
#ifndef GUARD_ORDER_H
#define GUARD_ORDER_H

#include "common/op.h"

/*
 * Advances the op's stream, checks its accesses against earlier ones and remembers them.
 * Returns a race that the op is in, or NULL.
 */
const struct race *order_check(const struct op *op);

/* Forgets the accesses to memory that went back to the driver. */
void order_forget(struct range range);

#endif

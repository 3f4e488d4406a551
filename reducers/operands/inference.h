/* The footprint of any kernel, as far as its parameters suggest one. It is never exact. */
#ifndef GUARD_INFERENCE_H
#define GUARD_INFERENCE_H

#include "reducers/operands/footprint.h"

void infer_footprint(struct op *op, const struct launch *launch);

/* Adds an access to somewhere between an address and the end of its buffer, if it has one. */
void infer_located(struct op *op, uint64_t address, enum dtype dtype, enum direction direction);

#endif

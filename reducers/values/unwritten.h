/* Finds ops that compute on what was never written to a tensor. No bad value is needed. */
#ifndef GUARD_UNWRITTEN_H
#define GUARD_UNWRITTEN_H

#include "common/model/op.h"

/* To be called for every op, before the memory map hears of its writes. */
void unwritten_check(const struct op *op);

#endif

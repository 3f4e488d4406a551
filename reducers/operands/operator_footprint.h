/*
 * The operator says which tensors are in play, and how they are used. The launch says which of them
 * are its own: those whose addresses occur in its parameters.
 */
#ifndef GUARD_OPERATOR_FOOTPRINT_H
#define GUARD_OPERATOR_FOOTPRINT_H

#include "reducers/operands/operator_tensors.h"

/* Adds those tensors that the parameters from this one on point to. */
void operator_footprint(struct op *op, const struct launch *launch, size_t first_parameter);

/* Adds the arguments that an iterator's kernel was given on the side. */
void operator_add_captures(struct op *op, const struct launch *launch);

#endif

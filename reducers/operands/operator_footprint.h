/*
 * The operator says which tensors are in play, and how they are used. The launch says which of them
 * are its own: those whose addresses occur in its parameters.
 */
#ifndef GUARD_OPERATOR_FOOTPRINT_H
#define GUARD_OPERATOR_FOOTPRINT_H

#include "common/launch/launch.h"

/* The launch's operator, if its tensors are known. They will be in its later calls. */
struct operator_call *operator_with_tensors(const struct launch *launch);

/* The argument that starts at the address or else holds it, or such a new block, or NULL. */
struct operator_tensor *operator_tensor_at(struct operator_call *call, uint64_t address);

/* Adds those tensors that the parameters from this one on point to. */
void operator_footprint(struct op *op, const struct launch *launch, size_t first_parameter);

/* Adds the arguments that an iterator's kernel was given on the side. */
void operator_add_captures(struct op *op, const struct launch *launch);

#endif

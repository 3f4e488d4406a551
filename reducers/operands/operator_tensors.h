/* Finds the tensor of a running operator that an address belongs to. */
#ifndef GUARD_OPERATOR_TENSORS_H
#define GUARD_OPERATOR_TENSORS_H

#include "common/launch/launch.h"

/* The launch's operator, if its tensors are known. They will be in its later calls. */
struct operator_call *operator_with_tensors(const struct launch *launch);

/* The argument that starts at the address or else holds it, or such a new block, or NULL. */
struct operator_tensor *operator_tensor_at(struct operator_call *call, uint64_t address);

#endif

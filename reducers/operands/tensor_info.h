/* The structs in which PyTorch hands a kernel one tensor's data, sizes and strides. */
#ifndef GUARD_TENSOR_INFO_H
#define GUARD_TENSOR_INFO_H

#include "reducers/operands/footprint.h"

/* Whether the parameter is a PackedTensorAccessor. */
bool is_accessor(const struct parameter *parameter);

/* Fills in the view and the type. False for a layout that is not known. */
bool read_accessor(const struct launch *launch, size_t index, struct access *access);

#endif

/*
 * Reads a c10::TensorImpl. PyTorch's C shim would do more than read: it copies a lazy clone's
 * storage, calls a subclass's Python, and prints an error for a tensor that has no memory.
 */
#ifndef GUARD_TENSOR_H
#define GUARD_TENSOR_H

#include "common/launch/operator.h"
#include "common/model/shape.h"

/* c10::IntArrayRef. */
struct integers {
    const int64_t *items;
    size_t count;
};

/* The layout is private, so it is found in a new tensor on a GPU. Its address may be 0 if unknown.
 */
void tensor_learn_layout(const void *handle, struct integers sizes, int8_t type, uint64_t data);
bool tensor_layout_is_known(void);

enum tensor_reading {
    TENSOR_ABSENT, /* it is undefined, or not on a GPU */
    TENSOR_EMPTY,
    TENSOR_READ,
    TENSOR_UNREADABLE, /* it is no plain strided tensor */
};

/* Sets the address, the view and the type. A view that only encloses the tensor is indexed. */
enum tensor_reading tensor_read(const void *handle, struct operator_tensor *tensor);
struct shape tensor_shape(const void *handle);
int8_t tensor_device(const void *handle);

#endif

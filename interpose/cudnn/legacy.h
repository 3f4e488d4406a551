/* Handlers for cuDNN's legacy calls, whose arguments name their tensors. */
#ifndef GUARD_CUDNN_LEGACY_H
#define GUARD_CUDNN_LEGACY_H

#include <cudnn.h>

#include "interpose/call/call.h"

enum argument_kind {
    ARGUMENT_TENSOR,
    ARGUMENT_FILTER,
    ARGUMENT_BYTES,         /* of the size that the library asked for */
    ARGUMENT_OFFERED_BYTES, /* of which the library may use only some */
};

/* One with no data is absent. */
struct argument {
    enum argument_kind kind;
    void *descriptor;
    const void *data;
    enum direction direction;
    const void *scale; /* when this is 0, the old contents are not read */
    size_t size;
    void *filter; /* these two descriptors are given for the input of a convolution */
    void *output;
};

void on_legacy_call(struct call *call, cudnnHandle_t handle, const struct argument *arguments,
                    size_t count);

#endif

/* Where a cuDNN tensor's elements lie, whichever kind of descriptor gave it. */
#ifndef GUARD_CUDNN_LAYOUT_H
#define GUARD_CUDNN_LAYOUT_H

#include <cudnn.h>

#include "common/model/op.h"

struct layout {
    cudnnDataType_t type;
    size_t rank; /* 0 when the layout is not known */
    int64_t sizes[CUDNN_DIM_MAX];
    int64_t strides[CUDNN_DIM_MAX]; /* in elements */
};

bool layout_equals(const struct layout *a, const struct layout *b);

/* Whether a convolution shrinks its input by more than its filter's size explains, as a stride
 * does. */
bool convolution_may_skip(const struct layout *input, const struct layout *filter,
                          const struct layout *output);

/* Fills in an exact access's view and type. False when they cannot be told. */
bool layout_locate(const struct layout *layout, const void *data, struct access *access);

/* Notes that the op does something to the buffer that holds this address, if there is one. */
void add_unknown_use(struct op *op, const void *data);

#endif

/* PyTorch's numbers for its types, which it keeps stable for the sake of saved models. */
#ifndef GUARD_SCALAR_TYPE_H
#define GUARD_SCALAR_TYPE_H

#include "common/model/dtype.h"

enum {
    TORCH_DEVICE_CUDA = 1
};

/* The size is 0 for a type that is not known here. */
struct element element_of_scalar_type(uint8_t scalar_type);

#endif

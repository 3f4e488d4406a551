/* The layout of a tensor, whichever kind of descriptor gave it. */
#ifndef SIM_CUDNN_TENSOR_H
#define SIM_CUDNN_TENSOR_H

#include "sim/cudnn/library.h"
#include "sim/shared/numbers.h"

struct tensor {
    cudnnDataType_t type;
    int rank; /* 0 until the descriptor is set */
    int64_t sizes[CUDNN_DIM_MAX];
    int64_t strides[CUDNN_DIM_MAX]; /* in elements */
};

struct cudnnTensorStruct {
    struct tensor tensor;
};

struct cudnnFilterStruct {
    struct tensor tensor;
    cudnnTensorFormat_t format;
};

enum float_type float_type_of(cudnnDataType_t type);
cudnnStatus_t tensor_check(const struct tensor *tensor);
/* Only a virtual tensor may be of a type that cannot be loaded and stored. */
cudnnStatus_t tensor_check_type(const struct tensor *tensor);
int64_t tensor_count(const struct tensor *tensor);

/* Where an element lies, in elements. Indices count with the last axis fastest. */
int64_t tensor_offset(const struct tensor *tensor, int64_t index);
bool tensor_has_sizes_of(const struct tensor *tensor, const struct tensor *other);

/* Whether each size is the whole's, or 1. */
bool tensor_broadcasts_to(const struct tensor *part, const struct tensor *whole);

/* The index in `part` of the whole's element. */
int64_t tensor_broadcast_index(const struct tensor *part, const struct tensor *whole,
                               int64_t index);

/* An alpha or beta of the legacy calls: a double for fp64 data, else a float. */
double tensor_scale(const struct tensor *tensor, const void *scale);

#endif

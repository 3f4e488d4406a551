/* The tensor and filter descriptors of the legacy calls. */
#include "sim/cudnn/tensor.h"

#include <stdlib.h>

enum {
    LEAST_RANK = 3
};

cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t *descriptor)
{
    REQUIRE(descriptor != NULL);
    *descriptor = sim_allocate(sizeof **descriptor);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t descriptor)
{
    free(descriptor);
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t set_sizes(struct tensor *tensor, cudnnDataType_t type, int rank,
                               const int sizes[])
{
    REQUIRE(rank >= LEAST_RANK && rank <= CUDNN_DIM_MAX && sizes != NULL);
    *tensor = (struct tensor){.type = type, .rank = rank};
    for (int axis = 0; axis < rank; axis++) {
        REQUIRE(sizes[axis] > 0);
        tensor->sizes[axis] = sizes[axis];
    }
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t set_packed(struct tensor *target, cudnnTensorFormat_t format,
                                cudnnDataType_t type, int rank, const int sizes[])
{
    struct tensor tensor;
    TRY(set_sizes(&tensor, type, rank, sizes));
    if (format != CUDNN_TENSOR_NCHW && format != CUDNN_TENSOR_NHWC) {
        return not_supported("vectorised channels");
    }
    bool has_channels_last = format == CUDNN_TENSOR_NHWC;
    int64_t stride = has_channels_last ? tensor.sizes[1] : 1;
    for (int axis = rank - 1; axis >= 0; axis--) {
        bool is_innermost = has_channels_last && axis == 1;
        tensor.strides[axis] = is_innermost ? 1 : stride;
        stride *= is_innermost ? 1 : tensor.sizes[axis];
    }
    *target = tensor;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t descriptor, cudnnDataType_t type,
                                         int rank, const int sizes[], const int strides[])
{
    struct tensor tensor;
    REQUIRE(descriptor != NULL && strides != NULL);
    TRY(set_sizes(&tensor, type, rank, sizes));
    for (int axis = 0; axis < rank; axis++) {
        REQUIRE(strides[axis] > 0);
        tensor.strides[axis] = strides[axis];
    }
    descriptor->tensor = tensor;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetTensor4dDescriptor(cudnnTensorDescriptor_t descriptor,
                                         cudnnTensorFormat_t format, cudnnDataType_t type, int n,
                                         int c, int h, int w)
{
    const int sizes[] = {n, c, h, w};
    REQUIRE(descriptor != NULL);
    return set_packed(&descriptor->tensor, format, type, COUNT_OF(sizes), sizes);
}

static void narrow(const int64_t *numbers, int rank, int capacity, int *target)
{
    for (int axis = 0; axis < rank && axis < capacity; axis++) {
        target[axis] = (int)numbers[axis];
    }
}

cudnnStatus_t cudnnGetTensorNdDescriptor(cudnnTensorDescriptor_t descriptor, int capacity,
                                         cudnnDataType_t *type, int *rank, int sizes[],
                                         int strides[])
{
    REQUIRE(descriptor != NULL && type != NULL && rank != NULL && sizes != NULL && strides != NULL);
    *type = descriptor->tensor.type;
    *rank = descriptor->tensor.rank;
    narrow(descriptor->tensor.sizes, *rank, capacity, sizes);
    narrow(descriptor->tensor.strides, *rank, capacity, strides);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnCreateFilterDescriptor(cudnnFilterDescriptor_t *descriptor)
{
    REQUIRE(descriptor != NULL);
    *descriptor = sim_allocate(sizeof **descriptor);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroyFilterDescriptor(cudnnFilterDescriptor_t descriptor)
{
    free(descriptor);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetFilterNdDescriptor(cudnnFilterDescriptor_t descriptor, cudnnDataType_t type,
                                         cudnnTensorFormat_t format, int rank, const int sizes[])
{
    REQUIRE(descriptor != NULL);
    TRY(set_packed(&descriptor->tensor, format, type, rank, sizes));
    descriptor->format = format;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetFilterNdDescriptor(cudnnFilterDescriptor_t descriptor, int capacity,
                                         cudnnDataType_t *type, cudnnTensorFormat_t *format,
                                         int *rank, int sizes[])
{
    REQUIRE(descriptor != NULL && type != NULL && format != NULL && rank != NULL && sizes != NULL);
    *type = descriptor->tensor.type;
    *format = descriptor->format;
    *rank = descriptor->tensor.rank;
    narrow(descriptor->tensor.sizes, *rank, capacity, sizes);
    return CUDNN_STATUS_SUCCESS;
}

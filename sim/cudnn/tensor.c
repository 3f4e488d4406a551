#include "sim/cudnn/tensor.h"

#include <string.h>

enum float_type float_type_of(cudnnDataType_t type)
{
    switch (type) {
    case CUDNN_DATA_DOUBLE:
        return FLOAT_64;
    case CUDNN_DATA_FLOAT:
        return FLOAT_32;
    case CUDNN_DATA_HALF:
        return FLOAT_16;
    case CUDNN_DATA_BFLOAT16:
        return FLOAT_BF16;
    default:
        return FLOAT_NONE;
    }
}

cudnnStatus_t tensor_check(const struct tensor *tensor)
{
    REQUIRE(tensor->rank > 0);
    for (int axis = 0; axis < tensor->rank; axis++) {
        REQUIRE(tensor->sizes[axis] > 0 && tensor->strides[axis] >= 0);
    }
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t tensor_check_type(const struct tensor *tensor)
{
    return float_type_of(tensor->type) != FLOAT_NONE ? CUDNN_STATUS_SUCCESS
                                                     : not_supported("integer or 8-bit elements");
}

int64_t tensor_count(const struct tensor *tensor)
{
    int64_t count = 1;
    for (int axis = 0; axis < tensor->rank; axis++) {
        count *= tensor->sizes[axis];
    }
    return count;
}

int64_t tensor_offset(const struct tensor *tensor, int64_t index)
{
    int64_t offset = 0;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        offset += index % tensor->sizes[axis] * tensor->strides[axis];
        index /= tensor->sizes[axis];
    }
    return offset;
}

bool tensor_has_sizes_of(const struct tensor *tensor, const struct tensor *other)
{
    return tensor->rank == other->rank &&
           memcmp(tensor->sizes, other->sizes, (size_t)tensor->rank * sizeof(int64_t)) == 0;
}

bool tensor_broadcasts_to(const struct tensor *part, const struct tensor *whole)
{
    bool fits = part->rank == whole->rank;
    for (int axis = 0; fits && axis < part->rank; axis++) {
        fits = part->sizes[axis] == 1 || part->sizes[axis] == whole->sizes[axis];
    }
    return fits;
}

int64_t tensor_broadcast_index(const struct tensor *part, const struct tensor *whole, int64_t index)
{
    int64_t found = 0;
    int64_t step = 1;
    for (int axis = whole->rank - 1; axis >= 0; axis--) {
        found += index % whole->sizes[axis] % part->sizes[axis] * step;
        step *= part->sizes[axis];
        index /= whole->sizes[axis];
    }
    return found;
}

double tensor_scale(const struct tensor *tensor, const void *scale)
{
    return float_load(tensor->type == CUDNN_DATA_DOUBLE ? FLOAT_64 : FLOAT_32, scale);
}

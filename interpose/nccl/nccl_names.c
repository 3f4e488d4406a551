#include "interpose/nccl/nccl_names.h"

static const struct {
    struct element element;
    const char *name;
} TYPES[] = {
    [ncclInt8] = {{DTYPE_UNKNOWN, 1}, "int8"},
    [ncclUint8] = {{DTYPE_UNKNOWN, 1}, "uint8"},
    [ncclInt32] = {{DTYPE_OTHER, 4}, "int32"},
    [ncclUint32] = {{DTYPE_OTHER, 4}, "uint32"},
    [ncclInt64] = {{DTYPE_OTHER, 8}, "int64"},
    [ncclUint64] = {{DTYPE_OTHER, 8}, "uint64"},
    [ncclFloat16] = {{DTYPE_F16, 2}, "fp16"},
    [ncclFloat32] = {{DTYPE_F32, 4}, "fp32"},
    [ncclFloat64] = {{DTYPE_F64, 8}, "fp64"},
    [ncclBfloat16] = {{DTYPE_BF16, 2}, "bf16"},
    [ncclFloat8e4m3] = {{DTYPE_F8_E4M3, 1}, "fp8e4m3"},
    [ncclFloat8e5m2] = {{DTYPE_F8_E5M2, 1}, "fp8e5m2"},
};

struct element nccl_element(ncclDataType_t type)
{
    return (size_t)type < COUNT_OF(TYPES) ? TYPES[type].element
                                          : (struct element){DTYPE_UNKNOWN, 0};
}

const char *nccl_type_name(ncclDataType_t type)
{
    return (size_t)type < COUNT_OF(TYPES) ? TYPES[type].name : "unknown";
}

/* The number of a reduction that the job made is each rank's own. */
const char *nccl_reduction_name(ncclRedOp_t reduction)
{
    static const char *const NAMES[] = {[ncclSum] = "sum",
                                        [ncclProd] = "prod",
                                        [ncclMax] = "max",
                                        [ncclMin] = "min",
                                        [ncclAvg] = "avg"};
    return (size_t)reduction < COUNT_OF(NAMES) ? NAMES[reduction] : "custom";
}

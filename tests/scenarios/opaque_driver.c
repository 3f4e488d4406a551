#include "tests/scenarios/opaque_driver.h"

#include <cuda.h>

#define EXPORTED __attribute__((visibility("default")))

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter)

static float *next_target;
static float next_value;

EXPORTED void opaque_calls_will_write(float *target, float value)
{
    next_target = target;
    next_value = value;
}

static CUresult write_on(CUstream stream)
{
    return cuMemcpyHtoDAsync((CUdeviceptr)next_target, &next_value, sizeof(next_value), stream);
}

EXPORTED CUresult cuLaunch(CUfunction kernel)
{
    return write_on(NULL);
}

EXPORTED CUresult cuLaunchGrid(CUfunction kernel, int width, int height)
{
    return write_on(NULL);
}

EXPORTED CUresult cuLaunchGridAsync(CUfunction kernel, int width, int height, CUstream stream)
{
    return write_on(stream);
}

EXPORTED CUresult cuLaunchCooperativeKernelMultiDevice(CUDA_LAUNCH_PARAMS *launches, unsigned count,
                                                       unsigned flags)
{
    return write_on(launches->hStream);
}

EXPORTED CUresult cuMemBatchDecompressAsync(CUmemDecompressParams *parts, size_t count,
                                            unsigned flags, size_t *failed_index, CUstream stream)
{
    return write_on(stream);
}

EXPORTED CUresult cuMemcpy3DBatchAsync(size_t count, CUDA_MEMCPY3D_BATCH_OP *copies,
                                       unsigned long long flags, CUstream stream)
{
    return write_on(stream);
}

// NOLINTEND(misc-unused-parameters,readability-non-const-parameter)

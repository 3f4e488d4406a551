/* A call whose operands the guard does not read writes to a buffer. A flag names the call. */
#define CUDA_ENABLE_DEPRECATED
#include <cuda.h>
#include <math.h>

#include "tests/scenarios/fixture.h"
#include "tests/scenarios/opaque_driver.h"

static CUresult make_the_call(float *target)
{
    if (has_flag("cuLaunch")) {
        return cuLaunch(NULL);
    }
    if (has_flag("cuLaunchGrid")) {
        return cuLaunchGrid(NULL, 1, 1);
    }
    if (has_flag("cuLaunchGridAsync")) {
        return cuLaunchGridAsync(NULL, 1, 1, stream_a);
    }
    if (has_flag("cuLaunchCooperativeKernelMultiDevice")) {
        return cuLaunchCooperativeKernelMultiDevice(&(CUDA_LAUNCH_PARAMS){.hStream = stream_a}, 1,
                                                    0);
    }
    if (has_flag("cuMemBatchDecompressAsync")) {
        return cuMemBatchDecompressAsync(&(CUmemDecompressParams){.dst = target}, 1, 0, NULL,
                                         stream_a);
    }
    CUDA_MEMCPY3D_BATCH_OP from_array = {
        .src.type = CU_MEMCPY_OPERAND_TYPE_ARRAY,
        .dst = {.type = CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr.ptr = (CUdeviceptr)target},
        .extent = {1, 1, 1},
    };
    return cuMemcpy3DBatchAsync(1, &from_array, 0, stream_a);
}

SCENARIO(opaque_write)
{
    set_up();
    launch_fill(x, 1, COUNT, stream_a);
    CHECK(cudaDeviceSynchronize());
    opaque_calls_will_write(x, is_fixed() ? 1 : NAN);
    CHECK(make_the_call(x));
    CHECK(cudaDeviceSynchronize());
    launch_scale(x, y, 2, COUNT, stream_a);
    EXPECT((bool)isnan(*(const float *)download(y, BYTES, stream_a)) == !is_fixed());
}

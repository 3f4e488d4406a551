#include "tests/by_hand/faults.h"

#include <float.h>

void overflow(cudaStream_t stream)
{
    pinned[BAD_INDEX] = FLT_MAX;
    copy(y, pinned, BYTES, stream);
    launch_add(y, y, z, COUNT, stream);
}

void race(void)
{
    CHECK(cudaMemcpyAsync(x, y, BYTES, cudaMemcpyDeviceToDevice, stream_a));
    CHECK(cudaMemcpyAsync(x, y, BYTES, cudaMemcpyDeviceToDevice, stream_b));
    CHECK(cudaDeviceSynchronize());
}

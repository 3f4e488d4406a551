/* Graphs with GEMMs and collectives in them, for any number of ranks. */
#include <float.h>
#include <math.h>

#include "tests/scenarios/capture.h"
#include "tests/scenarios/gemm.h"
#include "tests/scenarios/world.h"

/* With the flag "grouped", the group has a second member. */
static void multiply_and_reduce(void)
{
    struct product product = {CUDA_R_32F, SIDE, x, x, y};
    (has_flag("lt") ? multiply_with_lt : multiply_with_cublas)(product, stream_c);
    ncclComm_t communicator = world().communicator;
    if (has_flag("grouped")) {
        CHECK(ncclGroupStart());
        CHECK(ncclAllReduce(y, z, HALF, ncclFloat, ncclSum, communicator, stream_c));
        CHECK(ncclAllReduce(y + HALF, z + HALF, HALF, ncclFloat, ncclSum, communicator, stream_c));
        CHECK(settled(ncclGroupEnd()));
    } else {
        CHECK(settled(ncclAllReduce(y, z, COUNT, ncclFloat, ncclSum, communicator, stream_c)));
    }
}

/* The libraries allocate when they are first used, which a capture forbids. */
static cudaGraphExec_t warm_up_and_capture(void)
{
    set_up();
    multiply_and_reduce();
    CHECK(cudaDeviceSynchronize());
    return capture_executable(multiply_and_reduce);
}

SCENARIO(gemm_overflows_in_replay)
{
    cudaGraphExec_t executable = warm_up_and_capture();
    launch_fill(x, is_fixed() ? 2 : FLT_MAX, COUNT, stream_a);
    replay(executable, stream_a);
    float sum = first_of(z);
    EXPECT(is_fixed() ? sum == (float)(2 * 2 * SIDE * world().size) : isinf(sum));
}

SCENARIO(collective_read_during_replay)
{
    cudaGraphExec_t executable = warm_up_and_capture();
    replay(executable, stream_a);
    wait_if_fixed(stream_b, stream_a);
    download(z + HALF, BYTES / 2, stream_b);
    CHECK(cudaDeviceSynchronize());
}

SCENARIO(collective_read_during_a_late_replay)
{
    cudaGraphExec_t executable = warm_up_and_capture();
    for (int i = 0; i <= ROUNDS; i++) {
        replay(executable, stream_a);
    }
    wait_if_fixed(stream_b, stream_a);
    download(z + HALF, BYTES / 2, stream_b);
    CHECK(cudaDeviceSynchronize());
}

/* NCCL runs a communicator's operations in turn, in a graph or not. */
SCENARIO(collective_after_replay)
{
    cudaGraphExec_t executable = warm_up_and_capture();
    replay(executable, stream_a);
    CHECK(settled(ncclAllReduce(z, z, COUNT, ncclFloat, ncclSum, world().communicator, stream_b)));
    CHECK(cudaDeviceSynchronize());
}

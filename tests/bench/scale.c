/* Jobs with MANY of one thing, all in order. Each ends with a race, and prints its peak memory. */
#include <nccl.h>
#include <stdio.h>

#include "tests/bench/model.h"
#include "tests/bench/peak.h"
#include "tests/scenarios/fixture.h"

enum {
    PATH_LEVELS = 18, /* all of them lie within the frames that are read */
    ROUNDS_PER_COMMUNICATOR = 4
};

static void finish(void)
{
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemsetAsync(z, 0, BYTES, stream_a));
    CHECK(cudaMemsetAsync(z, 0, BYTES, stream_b));
    CHECK(cudaDeviceSynchronize());
    printf("%llu\n", peak_resident_bytes());
}

/* Each comes after all the others, which makes every clock as wide as it can be. */
SCENARIO(many_streams)
{
    set_up();
    cudaEvent_t last = record_event(stream_a);
    for (size_t left = required_number("MANY"); left > 0; left--) {
        cudaStream_t stream = new_stream(cudaStreamNonBlocking);
        CHECK(cudaStreamWaitEvent(stream, last, 0));
        launch_scale(x, x, 1, COUNT, stream);
        last = record_event(stream);
    }
    finish();
}

// NOLINTBEGIN(bugprone-branch-clone): each path gives the launch another stack.
static void launch_by_path(size_t path, int levels)
{
    if (levels == 0) {
        launch_scale(x, y, 1, COUNT, stream_a);
    } else if (path % 2 == 0) {
        launch_by_path(path / 2, levels - 1);
    } else {
        launch_by_path(path / 2, levels - 1);
    }
}
// NOLINTEND(bugprone-branch-clone)

SCENARIO(many_stacks)
{
    set_up();
    size_t count = required_number("MANY");
    for (size_t path = 0; path < count; path++) {
        launch_by_path(path, PATH_LEVELS);
    }
    finish();
}

SCENARIO(many_communicators)
{
    set_up();
    for (size_t left = required_number("MANY"); left > 0; left--) {
        ncclUniqueId id;
        ncclComm_t communicator = NULL;
        launch_fill(x, 1, COUNT, stream_a);
        CHECK(ncclGetUniqueId(&id));
        CHECK(ncclCommInitRank(&communicator, 1, id, 0));
        for (int round = 0; round < ROUNDS_PER_COMMUNICATOR; round++) {
            CHECK(ncclAllReduce(x, y, COUNT, ncclFloat, ncclSum, communicator, stream_a));
        }
        CHECK(ncclCommDestroy(communicator));
    }
    finish();
}

/* Transfers that a graph makes. */
#include <stdio.h>

#include "tests/host_access/buffers.h"

static void begin_capture(void)
{
    CHECK(cudaStreamBeginCapture(stream_a, cudaStreamCaptureModeGlobal));
}

static cudaGraphExec_t end_capture(void)
{
    cudaGraph_t graph = NULL;
    cudaGraphExec_t executable = NULL;
    CHECK(cudaStreamEndCapture(stream_a, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph, 0));
    return executable;
}

REPEATED(race_read_after_a_replay)
{
    float *buffer = new_pinned(BYTES);
    begin_capture();
    start_download(buffer);
    store(buffer, 2); /* captured work does not run */
    CHECK(cudaGraphLaunch(end_capture(), stream_a));
    finish_if_fixed();
    printf("%g\n", load(buffer));
}

/* Watch mode takes a short cut through a replay that repeats. */
SCENARIO(race_read_after_many_replays)
{
    enum {
        HEALTHY_REPLAYS = 99
    };
    set_up();
    float *buffer = new_pinned(BYTES);
    begin_capture();
    start_download(buffer);
    cudaGraphExec_t executable = end_capture();
    for (int i = 0; i < HEALTHY_REPLAYS; i++) {
        CHECK(cudaGraphLaunch(executable, stream_a));
        CHECK(cudaStreamSynchronize(stream_a));
        EXPECT(load(buffer) == 1);
    }
    CHECK(cudaGraphLaunch(executable, stream_a));
    finish_if_fixed();
    printf("%g\n", load(buffer));
}

static void increment(void *address)
{
    store(address, load(address) + 1);
}

REPEATED(healthy_host_node_between_copies)
{
    float *buffer = new_pinned(BYTES);
    begin_capture();
    start_download(buffer);
    CHECK(cudaLaunchHostFunc(stream_a, increment, buffer));
    start_upload(buffer);
    CHECK(cudaGraphLaunch(end_capture(), stream_a));
    EXPECT(*(const float *)download(y, BYTES, stream_a) == 2);
    EXPECT(load(buffer) == 2);
}

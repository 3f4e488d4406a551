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

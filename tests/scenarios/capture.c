#include "tests/scenarios/capture.h"

static enum cudaStreamCaptureMode chosen_mode(void)
{
    if (has_flag("thread_local")) {
        return cudaStreamCaptureModeThreadLocal;
    }
    return has_flag("relaxed") ? cudaStreamCaptureModeRelaxed : cudaStreamCaptureModeGlobal;
}

cudaGraph_t capture(void (*work)(void))
{
    cudaGraph_t graph = NULL;
    set_up();
    CHECK(cudaStreamBeginCapture(stream_c, chosen_mode()));
    work();
    CHECK(cudaStreamEndCapture(stream_c, &graph));
    return graph;
}

cudaGraphExec_t instantiate(cudaGraph_t graph)
{
    cudaGraphExec_t executable = NULL;
    CHECK(cudaGraphInstantiate(&executable, graph, 0));
    return executable;
}

cudaGraphExec_t capture_executable(void (*work)(void))
{
    cudaGraph_t graph = capture(work);
    cudaGraphExec_t executable = instantiate(graph);
    CHECK(cudaGraphDestroy(graph));
    return executable;
}

void replay(cudaGraphExec_t executable, cudaStream_t stream)
{
    CHECK(cudaGraphLaunch(executable, stream));
}

size_t node_count(cudaGraph_t graph)
{
    size_t count = 0;
    CHECK(cudaGraphGetNodes(graph, NULL, &count));
    return count;
}

float first_of(const float *buffer)
{
    return *(const float *)download(buffer, BYTES, stream_a);
}

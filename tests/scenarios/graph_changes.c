/* Graphs that the job updates, edits, clones or builds itself. */
#include <math.h>

#include "tests/scenarios/capture.h"

enum {
    FACTOR = 3,
    MANY_GRAPHS = 1100
};

static float *input;
static cudaGraphNode_t captured_node;

static void double_input(void)
{
    launch_scale(input, y, 2, COUNT, stream_c);
}

static cudaGraph_t capture_on_new_input(void (*work)(void))
{
    set_up();
    input = new_buffer(BYTES);
    launch_fill(input, 1, COUNT, stream_a);
    return capture(work);
}

static void divide_z_by_itself(void)
{
    launch_divide(z, z, y, COUNT, stream_c);
}

static void update(cudaGraphExec_t executable, cudaGraph_t graph)
{
    cudaGraphExecUpdateResultInfo info;
    CHECK(cudaGraphExecUpdate(executable, graph, &info));
    CHECK(cudaGraphDestroy(graph));
}

/* The new kernel has another number of operands, and the old one's buffer is gone. */
SCENARIO(nan_after_an_update)
{
    cudaGraphExec_t executable = instantiate(capture_on_new_input(double_input));
    replay(executable, stream_a);
    update(executable, capture(divide_z_by_itself));
    EXPECT(first_of(y) == 2);
    CHECK(cudaFree(input));
    launch_fill(z, is_fixed() ? 1 : 0, COUNT, stream_a);
    replay(executable, stream_a);
    EXPECT(is_fixed() ? first_of(y) == 1 : isnan(first_of(y)));
}

static void copy_x_to_y(void)
{
    copy(y, x, BYTES, stream_c);
}

static cudaGraphNode_t only_node_of(cudaGraph_t graph)
{
    cudaGraphNode_t node = NULL;
    size_t count = 1;
    EXPECT(node_count(graph) == 1);
    CHECK(cudaGraphGetNodes(graph, &node, &count));
    return node;
}

SCENARIO(nan_after_a_refused_update)
{
    cudaGraphExec_t executable = capture_executable(divide_z_by_itself);
    cudaGraph_t other = capture(copy_x_to_y);
    cudaGraphExecUpdateResultInfo info;
    EXPECT(cudaGraphExecUpdate(executable, other, &info) == cudaErrorGraphExecUpdateFailure);
    EXPECT(info.result == cudaGraphExecUpdateErrorNodeTypeChanged);
    EXPECT(info.errorNode == only_node_of(other));
    launch_fill(z, is_fixed() ? 1 : 0, COUNT, stream_a);
    replay(executable, stream_a);
    EXPECT(is_fixed() ? first_of(y) == 1 : isnan(first_of(y)));
}

/* y = FACTOR * x */
static const struct cudaKernelNodeParams *scaling_of_x(void)
{
    static float factor = FACTOR;
    static int count = COUNT;
    static void *arguments[] = {&x, &y, &factor, &count};
    static struct cudaKernelNodeParams kernel = {
        .gridDim = {1, 1, 1}, .blockDim = {COUNT, 1, 1}, .kernelParams = arguments};
    kernel.func = (void *)scale_kernel();
    return &kernel;
}

static void expect_scaled_x(cudaGraphExec_t executable)
{
    replay(executable, stream_a);
    EXPECT(first_of(y) == FACTOR);
}

/* A scan of the freed input would fault. */
static void free_input_and_replay(cudaGraphExec_t executable)
{
    CHECK(cudaStreamSynchronize(stream_a));
    CHECK(cudaFree(input));
    expect_scaled_x(executable);
}

/* The way to learn of a node while it is being captured. */
static void double_input_and_note_node(void)
{
    enum cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    const cudaGraphNode_t *nodes = NULL;
    size_t count = 0;
    double_input();
#if CUDART_VERSION >= 13000
    CHECK(cudaStreamGetCaptureInfo(stream_c, &status, NULL, NULL, &nodes, NULL, &count));
#else
    CHECK(cudaStreamGetCaptureInfo(stream_c, &status, NULL, NULL, &nodes, &count));
#endif
    EXPECT(count == 1);
    captured_node = nodes[0];
}

SCENARIO(unknown_after_an_edit_of_the_executable)
{
    cudaGraphExec_t executable = instantiate(capture_on_new_input(double_input_and_note_node));
    replay(executable, stream_a);
    CHECK(cudaGraphExecKernelNodeSetParams(executable, captured_node, scaling_of_x()));
    free_input_and_replay(executable);
}

SCENARIO(unknown_after_an_edit_of_the_graph)
{
    cudaGraph_t graph = capture_on_new_input(double_input);
    CHECK(cudaGraphKernelNodeSetParams(only_node_of(graph), scaling_of_x()));
    free_input_and_replay(instantiate(graph));
}

static void double_input_and_edit_node(void)
{
    double_input_and_note_node();
    CHECK(cudaGraphKernelNodeSetParams(captured_node, scaling_of_x()));
}

SCENARIO(unknown_after_an_edit_during_capture)
{
    free_input_and_replay(instantiate(capture_on_new_input(double_input_and_edit_node)));
}

static void scale_x_and_copy_input(void)
{
    launch_scale(x, y, FACTOR, COUNT, stream_c);
    copy(z, input, BYTES, stream_c);
}

SCENARIO(unknown_with_a_disabled_node)
{
    cudaGraph_t graph = capture_on_new_input(scale_x_and_copy_input);
    cudaGraphExec_t executable = instantiate(graph);
    cudaGraphNode_t nodes[2];
    size_t count = 2;
    CHECK(cudaGraphGetNodes(graph, nodes, &count));
    for (size_t i = 0; i < count; i++) {
        enum cudaGraphNodeType type = cudaGraphNodeTypeKernel;
        CHECK(cudaGraphNodeGetType(nodes[i], &type));
        CHECK(cudaGraphNodeSetEnabled(executable, nodes[i], type == cudaGraphNodeTypeKernel));
    }
    free_input_and_replay(executable);
}

SCENARIO(unknown_with_an_added_node)
{
    cudaGraph_t graph = capture_on_new_input(double_input);
    cudaGraphNode_t first = only_node_of(graph);
    cudaGraphNode_t added = NULL;
    CHECK(cudaGraphAddKernelNode(&added, graph, &first, 1, scaling_of_x()));
    expect_scaled_x(instantiate(graph));
}

SCENARIO(unknown_as_a_clone)
{
    cudaGraph_t graph = capture_on_new_input(double_input);
    cudaGraph_t clone = NULL;
    instantiate(graph);
    CHECK(cudaGraphClone(&clone, graph));
    CHECK(cudaGraphKernelNodeSetParams(only_node_of(clone), scaling_of_x()));
    free_input_and_replay(instantiate(clone));
}

static cudaGraph_t build_by_hand(void)
{
    cudaGraph_t graph = NULL;
    cudaGraphNode_t node = NULL;
    set_up();
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphAddKernelNode(&node, graph, NULL, 0, scaling_of_x()));
    return graph;
}

SCENARIO(unknown_as_built_by_hand)
{
    expect_scaled_x(instantiate(build_by_hand()));
}

SCENARIO(unknown_after_an_update_from_one_built_by_hand)
{
    cudaGraphExec_t executable = instantiate(capture_on_new_input(double_input));
    update(executable, build_by_hand());
    free_input_and_replay(executable);
}

SCENARIO(built_by_hand_and_updated_from_a_capture)
{
    cudaGraphExec_t executable = instantiate(build_by_hand());
    update(executable, capture_on_new_input(double_input));
    replay(executable, stream_a);
    EXPECT(first_of(y) == 2);
}

SCENARIO(graphs_come_and_go)
{
    cudaGraph_t graph = capture_on_new_input(double_input);
    for (int i = 0; i < MANY_GRAPHS; i++) {
        cudaGraphExec_t executable = instantiate(graph);
        replay(executable, stream_a);
        CHECK(cudaGraphExecDestroy(executable));
        CHECK(cudaStreamSynchronize(stream_a));
    }
    EXPECT(first_of(y) == 2);
}

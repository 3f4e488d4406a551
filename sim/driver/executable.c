/* Executable graphs. A launch issues each node as work, so the schedule reorders branches too. */
#include "sim/driver/capture.h"

#include <inttypes.h>
#include <stdlib.h>

/* Takes the last nodes first, as their successors run out. False if the edges make a cycle. */
static bool find_run_order(struct graph *graph)
{
    struct list backwards = {0};
    size_t *taken = sim_allocate(graph->nodes.count * sizeof *taken);
    for (size_t i = graph->nodes.count; i-- > 0;) {
        struct node *node = graph->nodes.items[i];
        if (node->successors == 0) {
            list_append(&backwards, node);
        }
    }
    for (size_t i = 0; i < backwards.count; i++) {
        const struct node *node = backwards.items[i];
        for (size_t j = node->after.count; j-- > 0;) {
            struct node *earlier = node->after.items[j];
            if (++taken[earlier->index] == earlier->successors) {
                list_append(&backwards, earlier);
            }
        }
    }
    for (size_t i = backwards.count; i-- > 0;) {
        list_append(&graph->run_order, backwards.items[i]);
    }
    list_clear(&backwards);
    free(taken);
    return graph->run_order.count == graph->nodes.count;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph handle,
                                     unsigned long long flags)
{
    ENTER();
    const struct graph *graph = handle_find(handle, HANDLE_GRAPH);
    REQUIRE(graph != NULL && executable != NULL);
    if ((flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) != 0) {
        return not_supported("a graph that the device launches");
    }
    struct graph *copy = graph_copy(graph, HANDLE_GRAPH_EXEC);
    if (!find_run_order(copy)) {
        graph_destroy(copy);
        return CUDA_ERROR_INVALID_VALUE;
    }
    *executable = (CUgraphExec)copy;
    return CUDA_SUCCESS;
}

/* cuda.h gives this form's name to the one above. */
CUresult instantiate_with_log(CUgraphExec *executable, CUgraph graph, CUgraphNode *blamed,
                              char *log, size_t log_size) __asm__("cuGraphInstantiate_v2");

CUresult instantiate_with_log(CUgraphExec *executable, CUgraph graph, CUgraphNode *blamed,
                              char *log, size_t log_size)
{
    if (blamed != NULL) {
        *blamed = NULL;
    }
    if (log != NULL && log_size > 0) {
        log[0] = '\0';
    }
    return cuGraphInstantiateWithFlags(executable, graph, 0);
}

static void replay(struct graph *graph, struct stream *stream)
{
    /* Launches of one executable graph never overlap. */
    struct work *start = stream_begin_work(stream, NULL);
    work_run_after(start, graph->last_launch);
    stream_issue(stream, start);
    start->references++;

    struct work *end = stream_begin_work(stream, NULL);
    struct work **runs = sim_allocate(graph->nodes.count * sizeof(struct work *));
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const struct node *node = graph->run_order.items[i];
        struct action *action = node->is_disabled ? NULL : node->action;
        struct work *run = work_create(graph->handle.context, stream->handle.id, action);
        work_run_after(run, start);
        for (size_t j = 0; j < node->after.count; j++) {
            const struct node *earlier = node->after.items[j];
            work_run_after(run, runs[earlier->index]);
        }
        event_node_link(node, run);
        runs[node->index] = run;
        schedule_issue(run);
        if (node->successors == 0) {
            work_run_after(end, run);
        }
    }
    for (size_t i = 0; i < graph->nodes.count; i++) {
        work_release(runs[i]);
    }
    free(runs);
    work_hold(&graph->last_launch, end);
    stream_issue(stream, end);
    queue_count_launch(stream, start);
    work_release(start);
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream handle)
{
    struct stream *stream = NULL;
    ENTER();
    struct graph *graph = handle_find(executable, HANDLE_GRAPH_EXEC);
    REQUIRE(graph != NULL);
    TRY(stream_find(handle, &stream));
    TRY(capture_check_use(stream));
    if (stream->capture != NULL) {
        return capture_forbid_in_stream(stream);
    }
    log_call("stream=%" PRIu64 " nodes=%zu", stream->handle.id, graph->nodes.count);
    replay(graph, stream);
    return CUDA_SUCCESS;
}

CUresult cuGraphUpload(CUgraphExec executable, CUstream stream)
{
    ENTER();
    REQUIRE(handle_find(executable, HANDLE_GRAPH_EXEC) != NULL);
    return stream_submit_empty(stream, "upload");
}

/* A node is named by the one in the original graph, which must still be there. */
static CUresult find_node(CUgraphExec executable, CUgraphNode handle, struct node **node)
{
    const struct graph *graph = handle_find(executable, HANDLE_GRAPH_EXEC);
    const struct node *source = handle_find(handle, HANDLE_GRAPH_NODE);
    REQUIRE(graph != NULL && source != NULL);
    for (size_t i = 0; i < graph->nodes.count; i++) {
        *node = graph->nodes.items[i];
        if ((*node)->source_id == source->handle.id) {
            return CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphExecKernelNodeSetParams_v2(CUgraphExec executable, CUgraphNode handle,
                                           const CUDA_KERNEL_NODE_PARAMS *kernel)
{
    struct node *node = NULL;
    ENTER();
    TRY(find_node(executable, handle, &node));
    return node_set_kernel(node, kernel);
}

CUresult cuGraphNodeSetEnabled(CUgraphExec executable, CUgraphNode handle, unsigned is_enabled)
{
    struct node *node = NULL;
    ENTER();
    TRY(find_node(executable, handle, &node));
    CUgraphNodeType type = node->action->task.node_type;
    REQUIRE(type == CU_GRAPH_NODE_TYPE_KERNEL || type == CU_GRAPH_NODE_TYPE_MEMCPY ||
            type == CU_GRAPH_NODE_TYPE_MEMSET);
    node->is_disabled = is_enabled == 0;
    return CUDA_SUCCESS;
}

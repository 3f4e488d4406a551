/* Graphs: their nodes and edges, whether captured or added one by one. */
#include "sim/driver/graph.h"

#include <stdlib.h>

struct graph *graph_create(enum handle_kind kind, struct context *context)
{
    struct graph *graph = sim_allocate(sizeof *graph);
    handle_open(&graph->handle, kind, context);
    return graph;
}

static void add_edge(struct node *from, struct node *to)
{
    from->successors++;
    list_append(&to->after, from);
}

struct node *graph_add_node(struct graph *graph, struct action *action, const struct list *after)
{
    struct node *node = sim_allocate(sizeof *node);
    if (graph->handle.kind == HANDLE_GRAPH) {
        handle_open(&node->handle, HANDLE_GRAPH_NODE, graph->handle.context);
    }
    node->graph = graph;
    node->index = graph->nodes.count;
    node->action = action_retain(action);
    for (size_t i = 0; after != NULL && i < after->count; i++) {
        add_edge(after->items[i], node);
    }
    list_append(&graph->nodes, node);
    return node;
}

struct graph *graph_copy(const struct graph *graph, enum handle_kind kind)
{
    struct graph *copy = graph_create(kind, graph->handle.context);
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const struct node *node = graph->nodes.items[i];
        graph_add_node(copy, node->action, NULL)->source_id = node->handle.id;
    }
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const struct node *node = graph->nodes.items[i];
        for (size_t j = 0; j < node->after.count; j++) {
            const struct node *earlier = node->after.items[j];
            add_edge(copy->nodes.items[earlier->index], copy->nodes.items[i]);
        }
    }
    return copy;
}

static void free_node(struct node *node)
{
    action_release(node->action);
    list_clear(&node->after);
    handle_close(&node->handle);
    free(node);
}

void graph_destroy(struct graph *graph)
{
    for (size_t i = 0; i < graph->nodes.count; i++) {
        free_node(graph->nodes.items[i]);
    }
    list_clear(&graph->nodes);
    list_clear(&graph->run_order);
    work_release(graph->last_launch);
    handle_close(&graph->handle);
    free(graph);
}

static CUresult destroy_handle(const void *handle, enum handle_kind kind)
{
    ENTER();
    struct graph *graph = handle_find(handle, kind);
    REQUIRE(graph != NULL && !graph->is_being_captured);
    graph_destroy(graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph)
{
    return destroy_handle(graph, HANDLE_GRAPH);
}

CUresult cuGraphExecDestroy(CUgraphExec executable)
{
    return destroy_handle(executable, HANDLE_GRAPH_EXEC);
}

CUresult cuGraphCreate(CUgraph *graph, unsigned flags)
{
    struct context *context = NULL;
    ENTER();
    REQUIRE(graph != NULL && flags == 0);
    TRY(context_current(&context));
    *graph = (CUgraph)graph_create(HANDLE_GRAPH, context);
    return CUDA_SUCCESS;
}

CUresult cuGraphClone(CUgraph *clone, CUgraph original)
{
    ENTER();
    const struct graph *graph = handle_find(original, HANDLE_GRAPH);
    REQUIRE(graph != NULL && clone != NULL);
    *clone = (CUgraph)graph_copy(graph, HANDLE_GRAPH);
    return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph handle, CUgraphNode *nodes, size_t *count)
{
    ENTER();
    const struct graph *graph = handle_find(handle, HANDLE_GRAPH);
    REQUIRE(graph != NULL && count != NULL);
    for (size_t i = 0; nodes != NULL && i < *count; i++) {
        nodes[i] = i < graph->nodes.count ? graph->nodes.items[i] : NULL;
    }
    if (nodes == NULL || *count > graph->nodes.count) {
        *count = graph->nodes.count;
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphGetEdges_v2(CUgraph handle, CUgraphNode *from, CUgraphNode *to,
                            CUgraphEdgeData *data, size_t *count)
{
    ENTER();
    const struct graph *graph = handle_find(handle, HANDLE_GRAPH);
    REQUIRE(graph != NULL && count != NULL && (from == NULL) == (to == NULL));
    REQUIRE(data == NULL || from != NULL);
    size_t room = from != NULL ? *count : 0;
    for (size_t i = 0; i < room; i++) {
        from[i] = to[i] = NULL;
        if (data != NULL) {
            data[i] = (CUgraphEdgeData){0};
        }
    }
    size_t edges = 0;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        struct node *node = graph->nodes.items[i];
        for (size_t j = 0; j < node->after.count; j++, edges++) {
            if (edges < room) {
                from[edges] = node->after.items[j];
                to[edges] = (CUgraphNode)node;
            }
        }
    }
    *count = from != NULL && room < edges ? room : edges;
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode handle, CUgraphNodeType *type)
{
    ENTER();
    const struct node *node = handle_find(handle, HANDLE_GRAPH_NODE);
    REQUIRE(node != NULL && type != NULL);
    *type = node->action->task.node_type;
    return CUDA_SUCCESS;
}

static struct node *node_in(const struct graph *graph, CUgraphNode handle)
{
    struct node *node = handle_find(handle, HANDLE_GRAPH_NODE);
    return node != NULL && node->graph == graph ? node : NULL;
}

CUresult graph_add_by_hand(CUgraphNode *added, CUgraph handle, const CUgraphNode *dependencies,
                           size_t count, struct action *action)
{
    struct graph *graph = handle_find(handle, HANDLE_GRAPH);
    REQUIRE(graph != NULL && added != NULL && (count == 0 || dependencies != NULL));
    for (size_t i = 0; i < count; i++) {
        struct list earlier = {.items = (void **)dependencies, .count = i};
        REQUIRE(node_in(graph, dependencies[i]) != NULL);
        REQUIRE(!list_contains(&earlier, dependencies[i]));
    }
    struct list after = {.items = (void **)dependencies, .count = count};
    *added = (CUgraphNode)graph_add_node(graph, action, &after);
    return CUDA_SUCCESS;
}

CUresult cuGraphAddKernelNode_v2(CUgraphNode *added, CUgraph handle,
                                 const CUgraphNode *dependencies, size_t count,
                                 const CUDA_KERNEL_NODE_PARAMS *kernel)
{
    struct action *action = NULL;
    ENTER();
    TRY(kernel_node_action(kernel, &action));
    CUresult result = graph_add_by_hand(added, handle, dependencies, count, action);
    action_release(action);
    return result;
}

CUresult cuGraphAddDependencies_v2(CUgraph handle, const CUgraphNode *from, const CUgraphNode *to,
                                   const CUgraphEdgeData *data, size_t count)
{
    ENTER();
    const struct graph *graph = handle_find(handle, HANDLE_GRAPH);
    REQUIRE(graph != NULL && (count == 0 || (from != NULL && to != NULL)));
    for (size_t i = 0; i < count; i++) {
        struct node *earlier = node_in(graph, from[i]);
        struct node *later = node_in(graph, to[i]);
        REQUIRE(earlier != NULL && later != NULL && earlier != later);
        REQUIRE(!list_contains(&later->after, earlier));
        if (data != NULL && (data[i].from_port | data[i].to_port | data[i].type) != 0) {
            return not_supported("an edge with data");
        }
        add_edge(earlier, later);
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphAddDependencies(CUgraph handle, const CUgraphNode *from, const CUgraphNode *to,
                                size_t count)
{
    return cuGraphAddDependencies_v2(handle, from, to, NULL, count);
}

CUresult cuGraphDestroyNode(CUgraphNode handle)
{
    ENTER();
    struct node *node = handle_find(handle, HANDLE_GRAPH_NODE);
    REQUIRE(node != NULL && !node->graph->is_being_captured);
    struct list *nodes = &node->graph->nodes;
    for (size_t i = 0; i < node->after.count; i++) {
        ((struct node *)node->after.items[i])->successors--;
    }
    list_remove(nodes, node);
    for (size_t i = 0; i < nodes->count; i++) {
        struct node *other = nodes->items[i];
        other->index = i;
        list_remove(&other->after, node);
    }
    free_node(node);
    return CUDA_SUCCESS;
}

CUresult node_set_kernel(struct node *node, const CUDA_KERNEL_NODE_PARAMS *kernel)
{
    struct action *action = NULL;
    REQUIRE(node != NULL && node->action->task.node_type == CU_GRAPH_NODE_TYPE_KERNEL);
    TRY(kernel_node_action(kernel, &action));
    action_release(node->action);
    node->action = action;
    return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeSetParams_v2(CUgraphNode handle, const CUDA_KERNEL_NODE_PARAMS *kernel)
{
    ENTER();
    return node_set_kernel(handle_find(handle, HANDLE_GRAPH_NODE), kernel);
}

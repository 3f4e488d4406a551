#include "interpose/graphs/topology.h"

#include "common/base/heap.h"
#include "common/base/reserve.h"
#include "common/loader/driver_failure.h"

enum {
    /* For its edges, its plan and its scan nodes. */
    WORKING_BYTES_PER_NODE = 1024
};

static struct loss checks = {.description = "the replays of a graph may go unchecked"};

/* No node can be removed from a graph that allocates or frees, and other kinds may hide one. */
static bool allows_scan_nodes(const struct graph_node *node)
{
    if (!node_does_work(node)) {
        return node->type != CU_GRAPH_NODE_TYPE_MEM_ALLOC &&
               node->type != CU_GRAPH_NODE_TYPE_MEM_FREE;
    }
    return node->type == CU_GRAPH_NODE_TYPE_KERNEL || node->type == CU_GRAPH_NODE_TYPE_MEMCPY ||
           node->type == CU_GRAPH_NODE_TYPE_MEMSET;
}

/* A child graph is not looked into, and may hold any node. */
static void note_outside_order(struct outside_order *outside, CUgraphNodeType type)
{
    outside->waits = outside->waits || type == CU_GRAPH_NODE_TYPE_WAIT_EVENT ||
                     type == CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT ||
                     type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP || type == CU_GRAPH_NODE_TYPE_GRAPH;
    outside->calls_host =
        outside->calls_host || type == CU_GRAPH_NODE_TYPE_HOST || type == CU_GRAPH_NODE_TYPE_GRAPH;
}

static bool read_nodes(struct topology *topology, CUgraph graph)
{
    size_t count = 0;
    if (!DRIVER_TRY(&checks, cuGraphGetNodes, graph, NULL, &count)) {
        return false;
    }
    if (!reserve_secure(count * WORKING_BYTES_PER_NODE)) {
        return false;
    }
    CUgraphNode *handles = heap_allocate(count * sizeof(CUgraphNode));
    bool is_read = count == 0 || DRIVER_TRY(&checks, cuGraphGetNodes, graph, handles, &count);
    topology->nodes = heap_allocate(count * sizeof(struct graph_node));
    topology->count = count;
    topology->takes_scan_nodes = count > 0;
    for (size_t i = 0; i < count && is_read; i++) {
        struct graph_node *node = &topology->nodes[i];
        *node = (struct graph_node){.handle = handles[i], .index = i};
        is_read = DRIVER_TRY(&checks, cuGraphNodeGetType, node->handle, &node->type);
        topology->takes_scan_nodes = topology->takes_scan_nodes && allows_scan_nodes(node);
        note_outside_order(&topology->outside, node->type);
        table_put(&topology->by_handle, (uintptr_t)node->handle, node);
    }
    heap_free(handles);
    return is_read;
}

static bool add_edge(struct topology *topology, CUgraphNode from, CUgraphNode to,
                     CUgraphEdgeData data)
{
    struct graph_node *earlier = table_get(&topology->by_handle, (uintptr_t)from);
    struct graph_node *later = table_get(&topology->by_handle, (uintptr_t)to);
    if (earlier == NULL || later == NULL) {
        return false;
    }
    APPEND(earlier->dependents, later);
    APPEND(later->dependencies, earlier);
    if (data.type != CU_GRAPH_DEPENDENCY_TYPE_DEFAULT || data.from_port != 0 || data.to_port != 0) {
        earlier->leads_overlap = true;
        later->follows_overlap = true;
    }
    return true;
}

static bool read_edges(struct topology *topology, CUgraph graph)
{
    size_t count = 0;
    if (!DRIVER_TRY(&checks, cuGraphGetEdges_v2, graph, NULL, NULL, NULL, &count)) {
        return false;
    }
    CUgraphNode *from = heap_allocate(count * sizeof(CUgraphNode));
    CUgraphNode *to = heap_allocate(count * sizeof(CUgraphNode));
    CUgraphEdgeData *data = heap_allocate(count * sizeof(CUgraphEdgeData));
    bool is_read =
        count == 0 || DRIVER_TRY(&checks, cuGraphGetEdges_v2, graph, from, to, data, &count);
    for (size_t i = 0; i < count && is_read; i++) {
        is_read = add_edge(topology, from[i], to[i], data[i]);
    }
    heap_free(from);
    heap_free(to);
    heap_free(data);
    return is_read;
}

/* False if the edges make a cycle. */
static bool sort(struct topology *topology)
{
    node_list *sorted = &topology->sorted;
    size_t *met = heap_allocate(topology->count * sizeof(size_t));
    for (size_t i = 0; i < topology->count; i++) {
        if (topology->nodes[i].dependencies.count == 0) {
            APPEND(*sorted, &topology->nodes[i]);
        }
    }
    for (size_t i = 0; i < sorted->count; i++) {
        const node_list *dependents = &sorted->items[i]->dependents;
        for (size_t j = 0; j < dependents->count; j++) {
            struct graph_node *later = dependents->items[j];
            if (++met[later->index] == later->dependencies.count) {
                APPEND(*sorted, later);
            }
        }
    }
    heap_free(met);
    return sorted->count == topology->count;
}

/* The driver goes by the order of the last nodes, and of each node's dependencies. */
static void rank(struct topology *topology)
{
    node_list *ranked = &topology->ranked;
    bool *is_met = heap_allocate(topology->count * sizeof(bool));
    for (size_t i = 0; i < topology->count; i++) {
        if (topology->nodes[i].dependents.count == 0) {
            APPEND(*ranked, &topology->nodes[i]);
        }
    }
    for (size_t i = 0; i < ranked->count; i++) {
        struct graph_node *node = ranked->items[i];
        node->rank = i;
        for (size_t j = 0; j < node->dependencies.count; j++) {
            struct graph_node *earlier = node->dependencies.items[j];
            if (!is_met[earlier->index]) {
                is_met[earlier->index] = true;
                APPEND(*ranked, earlier);
            }
        }
    }
    heap_free(is_met);
}

void topology_read(struct topology *topology, CUgraph graph)
{
    *topology = (struct topology){0};
    topology->is_read =
        read_nodes(topology, graph) && read_edges(topology, graph) && sort(topology);
    if (topology->is_read) {
        rank(topology);
    }
}

void topology_free(struct topology *topology)
{
    for (size_t i = 0; i < topology->count; i++) {
        heap_free(topology->nodes[i].dependencies.items);
        heap_free(topology->nodes[i].dependents.items);
    }
    heap_free(topology->nodes);
    heap_free(topology->sorted.items);
    heap_free(topology->ranked.items);
    heap_free(topology->by_handle.slots);
}

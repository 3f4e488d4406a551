#include "reducers/graphs/scan_nodes.h"

#include "common/base/heap.h"
#include "common/loader/driver_failure.h"

static CUgraphNode *handles_of(node_list list)
{
    CUgraphNode *handles = heap_allocate(list.count * sizeof(CUgraphNode));
    for (size_t i = 0; i < list.count; i++) {
        handles[i] = list.items[i]->handle;
    }
    return handles;
}

static bool remember(struct scan_nodes *nodes, CUgraphNode added, CUgraphNode beside)
{
    if (added != NULL) {
        APPEND(nodes->added, (struct scan_node){added, beside});
    }
    return added != NULL;
}

/* The job's edges stay as they are, and each new path runs beside one of them. */
static bool add_between(struct scan_nodes *nodes, struct scan_node_spec spec, node_list later,
                        CUgraphNode beside)
{
    spec.position = scan_layout_node(nodes->layout, spec.position);
    if (spec.position == NO_POSITION) {
        return true;
    }
    CUgraphNode added = scanner_add_scan_node(nodes->scanner, nodes->graph, nodes->channel, spec);
    bool is_linked = remember(nodes, added, beside);
    for (size_t i = 0; i < later.count && is_linked; i++) {
        is_linked = DRIVER_TRY(&scans_in_graph, cuGraphAddDependencies_v2, nodes->graph, &added,
                               &later.items[i]->handle, NULL, 1);
    }
    return is_linked;
}

static bool add_at_start(struct scan_nodes *nodes, const struct topology *topology,
                         const uint64_t *bytes)
{
    CUgraphNode counter = scanner_add_counter_node(nodes->scanner, nodes->graph, nodes->channel);
    node_list roots = {0};
    for (size_t i = 0; i < topology->count; i++) {
        if (topology->nodes[i].dependencies.count == 0) {
            APPEND(roots, &topology->nodes[i]);
        }
    }
    struct scan_node_spec spec = {START_POSITION, bytes[START_POSITION], &counter, 1};
    bool is_added = remember(nodes, counter, NULL) && add_between(nodes, spec, roots, NULL);
    heap_free(roots.items);
    return is_added;
}

static bool add_around(struct scan_nodes *nodes, struct graph_node *node, const uint64_t *bytes)
{
    bool is_added = true;
    uint32_t before = own_position_before(node);
    if (before != NO_POSITION) {
        CUgraphNode *earlier = handles_of(node->dependencies);
        struct scan_node_spec spec = {before, bytes[before], earlier, node->dependencies.count};
        is_added = add_between(nodes, spec, (node_list){.items = &node, .count = 1}, node->handle);
        heap_free(earlier);
    }
    uint32_t after = position_after(node);
    if (is_added && after < AFTER_GRAPH) {
        struct scan_node_spec spec = {after, bytes[after], &node->handle, 1};
        is_added = add_between(nodes, spec, node->dependents, node->handle);
    }
    return is_added;
}

static void note_largest(uint64_t *bytes, uint32_t position, const struct op *op,
                         enum direction direction)
{
    for (size_t i = 0; i < op->access_count && position < AFTER_GRAPH; i++) {
        const struct access *access = &op->accesses[i];
        if (access->direction & direction && dtype_is_float(access->dtype)) {
            bytes[position] = max_u64(bytes[position], view_size(&access->view));
        }
    }
}

bool scan_nodes_add(struct scan_nodes *nodes, const struct topology *topology,
                    const struct plan *plan, const struct graph_flow *flow)
{
    uint64_t *bytes = heap_allocate(position_count(topology) * sizeof(uint64_t));
    for (size_t i = 0; plan != NULL && i < plan->op_count; i++) {
        const struct op *op = &plan->recording->ops.items[i]->op;
        if (plan->ops[i].runs) {
            struct op_reach reach = reach_of(plan, flow, i);
            note_largest(bytes, reach.position_before, op, READS);
            note_largest(bytes, reach.position_after, op, WRITES);
        }
    }
    bool is_added = add_at_start(nodes, topology, bytes);
    for (size_t i = 0; i < topology->count && is_added; i++) {
        is_added = add_around(nodes, topology->ranked.items[i], bytes);
    }
    heap_free(bytes);
    if (!is_added) {
        scan_nodes_remove(nodes);
    }
    return is_added;
}

void scan_nodes_remove(struct scan_nodes *nodes)
{
    while (nodes->added.count > 0) {
        CUgraphNode node = nodes->added.items[--nodes->added.count].handle;
        (void)DRIVER_UNDO(cuGraphDestroyNode, node);
    }
    heap_free(nodes->added.items);
    nodes->added = (__typeof__(nodes->added)){0};
}

void scan_nodes_hide(const struct scan_nodes *nodes, CUgraphNode *named)
{
    for (size_t i = 0; named != NULL && i < nodes->added.count; i++) {
        if (nodes->added.items[i].handle == *named) {
            *named = nodes->added.items[i].beside;
            return;
        }
    }
}

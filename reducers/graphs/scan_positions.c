#include "reducers/graphs/scan_positions.h"

#include "reducers/scan/held.h"

uint32_t position_count(const struct topology *topology)
{
    return (uint32_t)(2 * topology->count + 1);
}

/* In a single hardware queue, a scan node may wait only where the job's own work does. */
static bool is_scanned_after_graph(const struct graph_node *node)
{
    for (size_t i = 0; i < node->dependents.count; i++) {
        const struct graph_node *later = node->dependents.items[i];
        if (node_does_work(later) || later->dependents.count > 0) {
            return false;
        }
    }
    return streams_share_one_queue();
}

uint32_t position_after(const struct graph_node *node)
{
    if (!node_does_work(node) || node->leads_overlap) {
        return NO_POSITION;
    }
    return is_scanned_after_graph(node) ? AFTER_GRAPH : (uint32_t)(2 * node->rank + 2);
}

static uint32_t shared_position_before(const struct graph_node *node)
{
    if (node->dependencies.count == 0) {
        return START_POSITION;
    }
    return node->dependencies.count == 1 ? position_after(node->dependencies.items[0])
                                         : NO_POSITION;
}

uint32_t own_position_before(const struct graph_node *node)
{
    bool needs_own = node_does_work(node) && !node->follows_overlap &&
                     shared_position_before(node) == NO_POSITION;
    return needs_own ? (uint32_t)(2 * node->rank + 1) : NO_POSITION;
}

uint32_t position_before(const struct graph_node *node)
{
    uint32_t own = own_position_before(node);
    return own != NO_POSITION ? own : shared_position_before(node);
}

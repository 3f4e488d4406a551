/* Where scan nodes fit between a graph's nodes. */
#ifndef GUARD_SCAN_POSITIONS_H
#define GUARD_SCAN_POSITIONS_H

#include "common/launch/graph.h"

#define NO_POSITION UINT32_MAX
/* No node either: its scans are held until the replay's outputs are used. */
#define AFTER_GRAPH (NO_POSITION - 1)

enum {
    START_POSITION = 0
};

/*
 * Positions and their numbers depend on nothing but the graph's shape. So two graphs that
 * cuGraphExecUpdate takes for alike are still alike with scan nodes at the same positions.
 */
uint32_t position_count(const struct topology *topology);
uint32_t position_after(const struct graph_node *node);
uint32_t own_position_before(const struct graph_node *node);

/* The node's own, or else one that is already between it and all that it depends on. */
uint32_t position_before(const struct graph_node *node);

#endif

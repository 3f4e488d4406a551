/* A graph's nodes and edges, as the driver has them, and where scan nodes fit between them. */
#ifndef GUARD_GRAPHS_TOPOLOGY_H
#define GUARD_GRAPHS_TOPOLOGY_H

#include <cuda.h>

#include "common/containers/table.h"

#define NO_POSITION UINT32_MAX
/* No node either: its scans are held until the replay's outputs are used. */
#define AFTER_GRAPH (NO_POSITION - 1)

enum {
    START_POSITION = 0
};

struct node_list {
    struct graph_node **items;
    size_t count;
    size_t capacity;
};

struct graph_node {
    CUgraphNode handle;
    CUgraphNodeType type;
    size_t index; /* in the order that the driver lists them */
    struct node_list dependencies;
    struct node_list dependents;
    bool leads_overlap; /* a programmatic edge starts here */
    bool follows_overlap;
};

/* How a graph may order work outside it. That holds even when its ops are not known. */
struct outside_order {
    bool waits;
    bool calls_host;
};

struct topology {
    struct graph_node *nodes;
    size_t count;
    struct node_list sorted; /* each behind its dependencies */
    struct table by_handle;
    bool takes_scan_nodes;
    struct outside_order outside;
};

/* Without the reducers' lock. The topology must be freed whether or not it could be read. */
bool topology_read(struct topology *topology, CUgraph graph);
void topology_free(struct topology *topology);
void node_list_add(struct node_list *list, struct graph_node *node);

/* False for a node that touches no device memory, such as an event's. */
bool node_does_work(const struct graph_node *node);

/*
 * Scan nodes are numbered by position. Which exist depends on nothing but the graph's shape, so two
 * graphs that cuGraphExecUpdate takes for alike are still alike with them.
 */
uint32_t position_count(const struct topology *topology);
uint32_t position_after(const struct graph_node *node);
uint32_t own_position_before(const struct graph_node *node);

/* The node's own, or else one that is already between it and all that it depends on. */
uint32_t position_before(const struct graph_node *node);

#endif

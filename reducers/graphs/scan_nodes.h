/*
 * Scan nodes are in the job's graph only while the driver instantiates it or updates from it. So
 * the job never meets them: not in a capture, a list of nodes, a clone or a child graph.
 */
#ifndef GUARD_GRAPHS_SCAN_NODES_H
#define GUARD_GRAPHS_SCAN_NODES_H

#include "common/containers/array.h"
#include "reducers/graphs/graph_flow.h"
#include "reducers/scan/scanner.h"

struct scan_node {
    CUgraphNode handle;
    CUgraphNode beside; /* the job's node that it serves, if there is one */
};

struct scan_nodes {
    CUgraph graph;
    const struct scanner *scanner;
    const struct channel *channel;
    const struct scan_layout *layout;
    ARRAY_OF(struct scan_node) added;
};

/*
 * Without the lock. It adds all or none. With no plan, they are there but will scan nothing. There
 * is a flow only if some positions have no node.
 */
bool scan_nodes_add(struct scan_nodes *nodes, const struct topology *topology,
                    const struct plan *plan, const struct graph_flow *flow);
void scan_nodes_remove(struct scan_nodes *nodes);

/* Where the driver has named a scan node in an error, names the job's node instead. */
void scan_nodes_hide(const struct scan_nodes *nodes, CUgraphNode *named);

#endif

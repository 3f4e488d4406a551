/* Reads a graph's nodes and edges from the driver. */
#ifndef GUARD_GRAPHS_TOPOLOGY_H
#define GUARD_GRAPHS_TOPOLOGY_H

#include "common/launch/graph.h"

/* The topology must be freed whether or not it could be read. */
void topology_read(struct topology *topology, CUgraph graph);
void topology_free(struct topology *topology);

#endif

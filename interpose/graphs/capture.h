/* The start and end of captures, and what the job does to a graph before it instantiates it. */
#ifndef GUARD_GRAPHS_CAPTURE_H
#define GUARD_GRAPHS_CAPTURE_H

#include <cuda.h>

#include "interpose/call/call.h"

void on_begin_capture(struct call *call, CUstream stream);
void on_end_capture(struct call *call, CUstream stream);
void on_graph_destroy(struct call *call, CUgraph graph);
void on_node_edit(struct call *call, CUgraphNode node);

#endif

/* Handlers for executable graphs. */
#ifndef GUARD_GRAPHS_EXECUTABLES_H
#define GUARD_GRAPHS_EXECUTABLES_H

#include <cuda.h>

#include "interpose/call/call.h"

/* Where the driver names nodes when it fails. Either may be NULL. */
struct blamed_nodes {
    CUgraphNode *node;
    CUgraphNode *dependency;
};

void on_instantiate(struct call *call, const CUgraphExec *executable, CUgraph graph, uint64_t flags,
                    struct blamed_nodes blamed);
void on_executable_update(struct call *call, CUgraphExec executable, CUgraph graph,
                          struct blamed_nodes blamed);
void on_executable_edit(struct call *call, CUgraphExec executable);
void on_executable_destroy(struct call *call, CUgraphExec executable);
void on_graph_launch(struct call *call, CUgraphExec executable, void *stream);

#endif

/* A graph launch counts as the ops that were captured in it. */
#ifndef GUARD_GRAPHS_REPLAY_H
#define GUARD_GRAPHS_REPLAY_H

#include <cuda.h>

#include "interpose/call/call.h"

void on_graph_launch(struct call *call, CUgraphExec executable, void *stream);

#endif

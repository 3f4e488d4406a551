/* What a stream capture has put into a graph. */
#ifndef GUARD_GRAPHS_RECORDING_H
#define GUARD_GRAPHS_RECORDING_H

#include "common/containers/array.h"
#include "common/launch/graph.h"
#include "reducers/graphs/blocks.h"
#include "reducers/graphs/graph_buffers.h"

struct recording {
    size_t references;
    ARRAY_OF(struct captured_op *) ops;
    struct graph_uses uses;
    struct stream stand_in; /* its ops' stream, until they are replayed on a real one */
    bool has_forward_ops;
    bool ends_step;
    bool is_unknown; /* the job has edited a node, or not all of its ops could be kept */

    /* While the capture lasts. */
    struct recording *next_open;
    CUgraph graph;
    uint64_t id;
    CUstream origin;
    uint64_t thread_serial;
    struct block_trail trail;

    struct frontier nodes; /* all of them, once it has ended */
};

void handle_capture(struct event *event);
void recording_release(struct recording *recording);
void captured_op_describe(struct captured_op *captured, const struct op *op);

/* NULL unless the graph came from a capture that has ended. */
struct recording *recording_of_graph(CUgraph graph);
bool graph_is_being_captured(CUgraph graph);

/* This alone needs no lock. */
bool recordings_are_open(void);

/* True if the thread is capturing, so that the end of a step belongs to each replay. */
bool recording_takes_end_of_step(uint64_t thread);

#endif

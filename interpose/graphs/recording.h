/*
 * What a stream capture has put into a graph. The guard only watches a capture: it adds nothing to
 * it, and asks the driver nothing but where each stream's capture stands.
 */
#ifndef GUARD_GRAPHS_RECORDING_H
#define GUARD_GRAPHS_RECORDING_H

#include <cuda.h>

#include "common/model/collective_call.h"
#include "common/results/coverage.h"
#include "interpose/call/call.h"
#include "reducers/graphs/graph_buffers.h"

/* The nodes that a stream's next work will depend on. */
struct frontier {
    CUgraphNode *nodes;
    size_t count;
};

/* An op's nodes are those that lie between its two frontiers. */
struct captured_op {
    struct op op;
    struct frontier before;
    struct frontier after;
    enum counter counter;
    bool is_mark;
    bool joins_previous;   /* they were launched as one group, and share their nodes */
    uint64_t communicator; /* or 0 */
    struct round_call round;

    /* Until it is closed. */
    struct recording *recording;
    CUstream stream;
    struct captured_op *next_in_group;
};

struct recording {
    size_t references;
    struct captured_op **ops;
    size_t op_count;
    size_t op_capacity;
    struct graph_uses uses;
    struct stream stand_in; /* its ops' stream, until they are replayed on a real one */
    bool ends_step;
    bool is_unknown; /* the job has edited a node, or not all of its ops could be kept */

    /* While the capture lasts. */
    struct recording *next_open;
    CUgraph graph;
    uint64_t id;
    CUstream origin;
    uint64_t thread_serial;

    struct frontier nodes; /* all of them, once it has ended */
};

/* With the reducers' lock. The other functions here take it themselves. */
void recording_release(struct recording *recording);

/* Before a call on a stream that is being captured. NULL, and counted, if that is not recorded. */
struct captured_op *captured_op_open(const struct call *call, void *stream);
void captured_op_describe(struct captured_op *captured, const struct op *op);

/* Each takes the op over: once its nodes are in the graph, or if there will be none. */
void captured_op_close(struct captured_op *captured);
void captured_op_drop(struct captured_op *captured);

/* True if this thread is capturing, so that the end of a step belongs to each replay. */
bool recording_takes_end_of_step(void);

#endif

/* What the driver has said of a capture and of a graph, as plain data. */
#ifndef GUARD_GRAPH_H
#define GUARD_GRAPH_H

#include <cuda.h>

#include "common/containers/array.h"
#include "common/containers/table.h"
#include "common/model/event.h"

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
    void *stream;
    struct captured_op *next_in_group;
};

/* Watch mode scans these outside its samples too. */
static inline bool captured_op_is_always_judged(const struct captured_op *captured)
{
    return captured->is_mark || captured->op.reads_into != SINK_NONE;
}

typedef ARRAY_OF(struct graph_node *) node_list;

struct graph_node {
    CUgraphNode handle;
    CUgraphNodeType type;
    size_t index; /* in the order that the driver lists them */
    size_t rank;  /* in the order in which an update pairs the nodes of two graphs */
    node_list dependencies;
    node_list dependents;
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
    node_list sorted; /* each behind its dependencies */
    node_list ranked;
    struct table by_handle;
    bool is_read; /* if not, only what it says of the outside holds */
    bool takes_scan_nodes;
    struct outside_order outside;
};

/* False for a node that touches no device memory, such as an event's. */
static inline bool node_does_work(const struct graph_node *node)
{
    switch (node->type) {
    case CU_GRAPH_NODE_TYPE_HOST:
    case CU_GRAPH_NODE_TYPE_EMPTY:
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        return false;
    default:
        return true;
    }
}

#endif

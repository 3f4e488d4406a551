/*
 * Who reads whose writes in a graph, and what its few scan nodes can reach. An output can be
 * scanned at the next node of its branch, unless another op may have overwritten it by then.
 */
#ifndef GUARD_GRAPH_FLOW_H
#define GUARD_GRAPH_FLOW_H

#include "reducers/graphs/scan_layout.h"

/* One access of one op. */
struct link {
    const struct access *access;
    uint32_t op;
    uint32_t first_source; /* of a read: the writes that it may see */
    uint32_t source_count;
    bool is_ready_before; /* of a read: the node before the op finds what the op will */
    bool is_intact_after; /* of a write: the node behind the op finds what the op left */
    bool is_overwritten;  /* of a write: nothing is left of it when the graph ends */
};

/* Of one op. In a foreach op, each output depends only on the inputs of its own group. */
static inline bool links_mix(const struct link *read, const struct link *write)
{
    uint32_t group = write->access->group;
    return group == 0 || read->access->group == 0 || read->access->group == group;
}

struct op_reach {
    uint32_t first_link;
    uint32_t position_before;
    uint32_t position_after;
};

struct graph_flow {
    struct op_reach *ops; /* one for each of the plan's */
    ARRAY_OF(struct link) links;
    ARRAY_OF(uint32_t) sources; /* numbers of links */
};

struct graph_flow *graph_flow_create(const struct plan *plan, const struct scan_layout *layout);
void graph_flow_free(struct graph_flow *flow);

/* With no flow, each op has nodes of its own. */
static inline struct op_reach reach_of(const struct plan *plan, const struct graph_flow *flow,
                                       size_t number)
{
    const struct planned_op *planned = &plan->ops[number];
    return flow != NULL ? flow->ops[number]
                        : (struct op_reach){0, planned->position_before, planned->position_after};
}

#endif

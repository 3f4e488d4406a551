/* How a graph's captured ops lie in it: on which branch, behind what, and between which scans. */
#ifndef GUARD_GRAPHS_PLAN_H
#define GUARD_GRAPHS_PLAN_H

#include "common/containers/array.h"
#include "reducers/graphs/recording.h"
#include "reducers/graphs/scan_positions.h"
#include "reducers/order/repeats.h"

struct planned_op {
    bool runs; /* false for a call that left no node */
    uint32_t position_before;
    uint32_t position_after;
    uint32_t branch;
    uint32_t ticks;   /* the ops of its branch, up to and with it; a mark is none */
    uint32_t stretch; /* in watch mode */
    bool ends_stretch;
    ARRAY_OF(uint32_t) waits; /* ops of other branches that come first, by index */
    bool is_awaited;
    bool precedes_host; /* it is the last of its branch that some host node waits for */
};

struct plan {
    struct recording *recording;
    struct planned_op *ops; /* one for each of the recording's, in the order of capture */
    size_t op_count;
    uint32_t branch_count;
    uint32_t position_count;
    bool waits_for_unseen;
    bool calls_host;
    bool lets_outside_in; /* other work may be ordered against a part of it */
};

/* NULL if the captured ops do not account for the graph. */
struct plan *plan_create(struct recording *recording, const struct topology *topology);
void plan_free(struct plan *plan);

static inline struct repeated_op plan_op(const struct plan *plan, size_t number)
{
    const struct planned_op *planned = &plan->ops[number];
    return (struct repeated_op){&plan->recording->ops.items[number]->op, (uint32_t)number,
                                planned->branch, planned->ticks};
}

#endif

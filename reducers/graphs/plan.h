/* How a graph's captured ops lie in it: on which branch, behind what, and between which scans. */
#ifndef GUARD_GRAPHS_PLAN_H
#define GUARD_GRAPHS_PLAN_H

#include "common/containers/array.h"
#include "reducers/graphs/recording.h"
#include "reducers/graphs/scan_positions.h"

enum {
    MAX_BRANCHES = 64
};

struct planned_op {
    bool runs; /* false for a call that left no node */
    uint32_t position_before;
    uint32_t position_after;
    uint32_t branch;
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
};

/* NULL if the captured ops do not account for the graph. */
struct plan *plan_create(struct recording *recording, const struct topology *topology);
void plan_free(struct plan *plan);

#endif

#include "reducers/order/issued_ops.h"

#include "reducers/order/streams.h"

enum {
    FIRST_SWEEP = 256,
    KEPT_LIMIT = 1 << 14 /* far more than the driver queues before a launch blocks */
};

static issued_op_array ops;
static size_t next_sweep = FIRST_SWEEP;
static struct clock dropped;

bool is_known_to_be_over(struct moment moment)
{
    return moment.tick <= stream_in_lane(moment.lane)->last_scanned_tick ||
           (host_has_passed(moment) != UNORDERED && !host_may_have_passed(moment));
}

void issued_ops_note_dropped(struct moment moment)
{
    if (!clock_has_passed(&dropped, moment)) {
        clock_set(&dropped, moment);
    }
}

static void sweep(void)
{
    size_t surplus = ops.count - min_u64(ops.count, KEPT_LIMIT);
    size_t kept = 0;
    for (size_t i = 0; i < ops.count; i++) {
        if (i < surplus) {
            issued_ops_note_dropped(ops.items[i].moment);
        } else if (!is_known_to_be_over(ops.items[i].moment)) {
            ops.items[kept++] = ops.items[i];
        }
    }
    ops.count = kept;
    next_sweep = max_u64(FIRST_SWEEP, 2 * kept);
}

void issued_ops_add(struct issued_op op)
{
    if (ops.count >= next_sweep) {
        sweep();
    }
    APPEND(ops, op);
}

void issued_ops_list(issued_op_array *list)
{
    for (size_t i = 0; i < ops.count; i++) {
        APPEND(*list, ops.items[i]);
    }
}

bool issued_ops_are_incomplete(void)
{
    for (uint32_t lane = 0; lane < dropped.size; lane++) {
        if (!is_known_to_be_over(clock_last(&dropped, lane))) {
            return true;
        }
    }
    return false;
}

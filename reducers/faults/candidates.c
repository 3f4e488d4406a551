#include "reducers/faults/candidates.h"

#include "common/model/device_fault.h"
#include "reducers/order/backlog.h"
#include "reducers/order/repeats.h"
#include "reducers/scan/queue.h"

/* A stream runs its ops and their scans in order, so the scans bound it on both sides. */
static bool may_have_been_running(struct moment moment)
{
    return !is_known_to_be_over(moment) &&
           moment.tick <= scan_queue_horizon(stream_in_lane(moment.lane));
}

static bool can_cause(const struct issued_op *op, const struct device_fault *fault)
{
    return op->runs_kernels ||
           (fault->source != FAULT_OF_ASSERTION && fault->source != FAULT_OF_KERNEL);
}

static int compare_indices(const void *a, const void *b)
{
    return COMPARE(((const struct issued_op *)a)->index, ((const struct issued_op *)b)->index);
}

issued_op_array fault_candidates(const struct device_failure *failure, uint64_t first_index)
{
    issued_op_array ops = {0};
    issued_ops_list(&ops);
    backlog_list_ops(&ops);
    repeats_list_ops(&ops);
    if (failure->launch != NULL) {
        const struct stream *stream = failure->launch->stream;
        struct moment next = clock_last(&stream->clock, stream->lane);
        next.tick++;
        APPEND(ops, issued_op_of(failure->launch, next));
    }
    size_t kept = 0;
    for (size_t i = 0; i < ops.count; i++) {
        const struct issued_op *op = &ops.items[i];
        if (op->index >= first_index && can_cause(op, failure->fault) &&
            may_have_been_running(op->moment)) {
            ops.items[kept++] = *op;
        }
    }
    ops.count = kept;
    SORT(ops, compare_indices);
    return ops;
}

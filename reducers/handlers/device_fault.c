/* The GPU has failed: first whether a bad value explains that, then which ops may have done it. */
#include "common/loader/driver_failure.h"
#include "common/model/progress.h"
#include "reducers/faults/candidates.h"
#include "reducers/faults/fault_finding.h"
#include "reducers/graphs/graph_buffers.h"
#include "reducers/handlers/handlers.h"
#include "reducers/provenance/verdicts.h"
#include "reducers/scan/queue.h"

static bool is_told;
static uint64_t told_before; /* the index of the first op that was issued after that */

void handle_device_fault(struct event *event)
{
    if (is_told) {
        return;
    }
    const struct device_failure *failure = &event->failure;
    enum fault_source source = failure->fault->source;
    scan_queue_drain();
    issued_op_array ops = fault_candidates(failure, told_before);
    uint64_t first_unfinished = ops.count > 0 ? ops.items[0].index : next_op_index();
    bool follows_value = verdicts_conclude(fault_is_of_an_op(failure->fault), first_unfinished - 1);
    /* An assertion is a check that did its work. Any other fault is a bug, whatever value came
     * before. */
    const char *follows = follows_value && source == FAULT_OF_ASSERTION ? "value" : NULL;
    /* A replay's ops come just after its launch. */
    bool uses_freed = graph_last_freed_use() != 0 && graph_last_freed_use() + 1 >= first_unfinished;
    fault_report(failure, &ops, uses_freed && source == FAULT_OF_ANY_OP ? "graph" : follows);
    heap_free(ops.items);
    is_told = true;
    told_before = next_op_index();
}

void device_fault_is_over(void)
{
    if (is_told) {
        is_told = false;
        driver_forget_fault();
    }
}

#include "reducers/scan/scans.h"

#include "reducers/scan/held.h"
#include "reducers/scan/queue.h"

static struct scan_list requests;

void scans_ahead_of(const struct op *op, bool with_inputs)
{
    INVARIANT(requests.count == 0);
    if (with_inputs && op->may_scan_before) {
        plan_input_scans(op, &requests);
    } else if (!scans_are_held()) {
        return;
    }
    if (requests.count > 0 && !op_holds_up_kernels(op)) {
        stream_advance(op->stream); /* the inputs are ready only after the stream's latest waits */
        held_scans_add(op->stream, &requests);
    }
    held_scans_settle_before(op, &requests);
    if (requests.count > 0) {
        scan_queue_add(op->stream, &requests);
    }
}

void scans_behind(const struct op *op, bool with_inputs)
{
    if (with_inputs) {
        plan_input_scans(op, &requests);
    }
    plan_output_scans(op, &requests);
    if (streams_share_one_queue()) {
        held_scans_add(op->stream, &requests);
    } else if (requests.count > 0) {
        scan_queue_add(op->stream, &requests);
    }
}

void scans_hold_behind(const struct op *op)
{
    plan_output_scans(op, &requests);
    held_scans_add(op->stream, &requests);
}

/* An op on its way through the checks: first its accesses, then its order, then its values. */
#include "common/results/vitals.h"
#include "reducers/collectives/weight_samples.h"
#include "reducers/graphs/overwrites.h"
#include "reducers/graphs/recording.h"
#include "reducers/handlers/handlers.h"
#include "reducers/operands/footprint.h"
#include "reducers/order/cuda_events.h"
#include "reducers/order/flags.h"
#include "reducers/order/host_transfers.h"
#include "reducers/order/order.h"
#include "reducers/provenance/batches.h"
#include "reducers/sampling/watch.h"
#include "reducers/scan/held.h"
#include "reducers/scan/looks.h"
#include "reducers/scan/scans.h"
#include "reducers/values/kept_weights.h"
#include "reducers/values/scan_plan.h"
#include "reducers/values/shadow_map.h"
#include "reducers/values/unwritten.h"

const struct race *work_check_order(const struct op *op)
{
    const struct race *race = order_check(op);
    if (race != NULL) {
        watch_note_sign(SIGN_RACE, &race->later);
    }
    work_note_uses(op);
    return race;
}

void work_note_uses(const struct op *op)
{
    host_transfers_watch(op);
    unwritten_check(op);
    if (op_may_double_gradient(op)) {
        overwrites_check_accumulation(op);
    }
    memory_note_op(op);
    batches_note_op(op);
}

void work_count(const struct op *op, enum counter counter)
{
    bool is_inferred = false;
    for (size_t i = 0; i < op->access_count; i++) {
        is_inferred = is_inferred || access_is_inferred(&op->accesses[i]);
    }
    if (is_inferred || op->reads_into == SINK_HOST) {
        flags_note_op(op);
    }
    coverage_count_locked(counter);
    vitals_note_op(op);
    if (op->is_unsampled) {
        coverage_count_locked(MISSED_UNSAMPLED_OPS);
    }
    if (op->has_unseen_inputs) {
        coverage_count_locked(MISSED_UNKNOWN_OPS);
        coverage_name_unknown_op(op->name);
    } else if (is_inferred) {
        coverage_count_locked(INFERRED_OPS);
    }
}

void work_sample(const struct work *work)
{
    struct op *op = work->op;
    /* Each replay decides for its own ops. */
    op->is_unsampled = work->captured == NULL && !watch_wants_scans(op->index, op->step);
    op->may_scan_after = !op->is_unsampled;
    op->may_scan_before = op->may_scan_after && !work->is_late;
    if (work->captured == NULL && op->reads_into == SINK_NONE && !work->is_late) {
        op->look = watch_choose_look(op->index, &op->scope);
    }
}

/*
 * A scan between two programmatically dependent kernels would keep them from overlapping. Only the
 * second says so, which is too late the first time; the first is remembered for the next.
 */
static void keep_scans_out_of_overlaps(struct op *op, struct kernel *kernel, bool is_programmatic)
{
    struct kernel *previous = op->stream->last_kernel;
    op->stream->last_kernel = kernel;
    if (is_programmatic && previous != NULL) {
        previous->leads_overlap = true;
    }
    if (is_programmatic) {
        op->overlaps_previous = true;
        op->may_scan_before = false;
    }
    if (kernel->leads_overlap && op->may_scan_after) {
        op->may_scan_after = false;
        coverage_add(MISSED_SCANS, 1);
    }
}

/* The job has used the caches since, and fetching can go on while the driver has the call. */
static void prefetch_for(const struct op *op)
{
    for (size_t i = 0; i < op->access_count; i++) {
        order_prefetch(op->accesses[i].view.base);
        shadow_prefetch(op->accesses[i].view.base);
    }
}

static void find_footprint(const struct work *work)
{
    if (work->footprint == FOOTPRINT_FOUND) {
        iterator_verify_footprint(work->op);
    } else {
        footprint_of_launch(work->op, work->launch);
    }
    if (!work->is_deferred) {
        prefetch_for(work->op);
    }
}

static void capture(const struct work *work)
{
    if (work->event_ahead != 0) {
        event_mark_unseen(work->event_ahead);
    }
    if (work->event_behind != 0) {
        event_mark_unseen(work->event_behind);
    }
    work->captured->recording->is_unknown |= work->is_device_updatable;
    work->captured->counter = work->counter;
    captured_op_describe(work->captured, work->op);
}

static void scan_mark(const struct op *mark)
{
    scans_ahead_of(mark, true);
    scans_behind(mark, false);
}

void work_prepare(struct work *work)
{
    struct op *op = work->op;
    if (work->launch != NULL) {
        keep_scans_out_of_overlaps(op, work->launch->kernel, work->is_programmatic);
        find_footprint(work);
    } else if (work->counter != SEEN_LAUNCHES) {
        op->stream->last_kernel = NULL;
    }
    if (work->captured != NULL) {
        capture(work);
        return;
    }
    if (work->is_deferred) {
        if (op->look != LOOK_NONE) {
            look_back_at(work);
        }
        return;
    }
    if (work->blocks_host != UNORDERED) {
        /* The job takes the stream to be idle afterwards, and may free what a scan would read. */
        op->may_scan_after = false;
        op->blocks_host = true;
    }
    if (op->look != LOOK_NONE && look_is_harmless(work)) {
        look_ahead_of(work);
    }
    if (op->is_copy && op->reads_into == SINK_HOST && !work->is_late) {
        kept_weights_look_before(op, scan_mark);
    }
    work->scans_inputs_late = input_scans_can_wait(op);
    scans_ahead_of(op, !work->scans_inputs_late);
}

void work_commit(const struct work *work, struct awaited *awaited)
{
    INVARIANT(work->captured == NULL);
    struct op *op = work->op;
    if (work->event_ahead != 0) {
        event_record(work->event_ahead, op->stream);
    }
    op->race = work_check_order(op);
    if (work->event_behind != 0) {
        event_record(work->event_behind, op->stream);
    }
    work_count(op, work->counter);
    scans_behind(op, work->scans_inputs_late);
    if (work->blocks_host != UNORDERED) {
        note_work_of_stream(op->stream, &awaited->work);
        awaited->ordering = work->blocks_host;
    }
}

static void check_mark(const struct work *work)
{
    struct op *op = work->op;
    bool is_compared = weight_samples_note_mark(op);
    batches_note_mark(op);
    if (op->reads_into == SINK_WEIGHTS && !is_compared) {
        op->may_scan_before = watch_wants_weights(op->index, op->step);
    } else if (op->reads_into == SINK_LOSS && watch_is_on()) {
        look_ahead_of(work);
    }
    scan_mark(op);
    if (op->reads_into == SINK_WEIGHTS && watch_is_on()) {
        kept_weights_note_update(op);
    }
}

/* A mark only reads, orders nothing, and is scanned even between watch mode's samples. */
void handle_mark(struct event *event)
{
    const struct work *work = &event->work;
    work_sample(work);
    work->op->may_scan_before = true;
    if (work->captured != NULL) {
        work->captured->is_mark = true;
        capture(work);
    } else if (work->op->reads_into == SINK_KEPT_WEIGHTS) {
        kept_weights_look_before(work->op, scan_mark);
    } else {
        check_mark(work);
    }
}

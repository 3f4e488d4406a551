#include "interpose/call/issue.h"

#include <stdatomic.h>

#include "common/results/vitals.h"
#include "interpose/call/lifecycle.h"
#include "interpose/call/scans.h"
#include "interpose/callsite/steps.h"
#include "interpose/core/thread.h"
#include "interpose/graphs/recording.h"
#include "interpose/host/access.h"
#include "reducers/memory/memory.h"
#include "reducers/order/events.h"
#include "reducers/order/order.h"
#include "reducers/order/race.h"
#include "reducers/sampling/watch.h"
#include "reducers/values/unwritten.h"
#include "report/process.h"

/* Results that are taken soon find their ops still in the cache. */
enum {
    OPS_PER_DRAIN = 32
};

static atomic_uint_fast64_t last_index;

uint64_t issue_next_index(void)
{
    return last_index + 1;
}

struct stamp issue_stamp_at(struct place place)
{
    struct stamp stamp = {.place = place, .index = atomic_fetch_add(&last_index, 1) + 1};
    stamp.step = step_of_op_in(stamp.place.scope.phase);
    return stamp;
}

struct stamp issue_stamp_here(void)
{
    return issue_stamp_at(place_here());
}

void issue_stamp(struct op *op, struct stamp stamp)
{
    op->site = stamp.place.site;
    op->scope = stamp.place.scope;
    op->step = stamp.step;
    op->index = stamp.index;
}

bool issue_find_stream(struct call *call, void *handle)
{
    if (!call_find_stream(call, handle) && call->is_captured && !call->has_returned) {
        call->captured = captured_op_open(call, handle);
        call->stream = call->captured != NULL ? &call->captured->recording->stand_in : NULL;
    }
    return call->stream != NULL;
}

struct op *issue_begin(struct call *call, void *stream_handle)
{
    if (call_is_nested(call) || !issue_find_stream(call, stream_handle)) {
        return NULL;
    }
    struct op *op = &call->thread->op;
    call->thread->has_issued_work = true;
    op_reset(op);
    op->name = call->hook->name;
    issue_stamp(op, issue_stamp_here());
    op->stream = call->stream;
    /* Watch mode adds no scans to a graph. */
    op->is_unsampled =
        call->captured != NULL ? watch_is_on() : !watch_wants_scans(op->index, op->step);
    op->may_scan_after = !op->is_unsampled;
    op->may_scan_before = op->may_scan_after && !call->has_returned;
    return op;
}

static const struct race *check_order(const struct op *op)
{
    const struct race *race = order_check(op);
    if (race != NULL) {
        watch_note_sign(SIGN_RACE, &race->later);
    }
    host_access_watch(op);
    unwritten_check(op);
    memory_note_op(op);
    return race;
}

const struct race *issue_check_order(const struct op *op)
{
    reducers_lock();
    const struct race *race = check_order(op);
    reducers_unlock();
    return race;
}

static void count(const struct op *op, enum counter counter)
{
    bool is_inferred = false;
    for (size_t i = 0; i < op->access_count; i++) {
        is_inferred = is_inferred || access_is_inferred(&op->accesses[i]);
    }
    coverage_count_locked(counter);
    vitals_note_op(op);
    if (op->is_unsampled) {
        coverage_count_locked(MISSED_UNSAMPLED_OPS);
    }
    if (op->has_unseen_inputs) {
        coverage_count_locked(MISSED_UNKNOWN_OPS);
    } else if (is_inferred) {
        coverage_count_locked(INFERRED_OPS);
    }
}

void issue_count(const struct op *op, enum counter counter)
{
    reducers_lock();
    count(op, counter);
    reducers_unlock();
}

static void commit(struct call *call)
{
    struct op *op = &call->thread->op;
    reducers_lock();
    if (op->index % OPS_PER_DRAIN == 0) {
        guard_drain_in_passing();
    }
    if (call->event_ahead != 0) {
        event_record(call->event_ahead, op->stream);
    }
    op->race = check_order(op);
    if (call->event_behind != 0) {
        event_record(call->event_behind, op->stream);
    }
    count(op, call->variety);
    scans_behind_and_unlock(op, call->scans_inputs_late);
    process_write_footprint(op);
    if (call->blocks_host != UNORDERED) {
        reducers_lock();
        note_work_of_stream(op->stream, &call->awaited);
        call->awaited_ordering = call->blocks_host;
        reducers_unlock();
    }
}

void issue_to_capture(struct call *call)
{
    captured_op_describe(call->captured, &call->thread->op);
    captured_op_close(call->captured);
    call->captured = NULL;
}

void issue_submit(struct call *call, enum counter counter)
{
    struct op *op = &call->thread->op;
    call->thread->iterator.operand_count = 0; /* it described this op, or none */
    op->runs_kernels = counter != SEEN_COPIES;
    if (counter != SEEN_LAUNCHES) {
        op->stream->last_kernel = NULL;
    }
    if (call->captured != NULL) {
        call->captured->counter = counter;
        call->finish = issue_to_capture;
        return;
    }
    if (call->blocks_host != UNORDERED) {
        /* The job takes the stream to be idle afterwards, and may free what a scan would read. */
        op->may_scan_after = false;
        op->blocks_host = true;
    } else {
        call_hold_stream(call);
    }
    call->scans_inputs_late = values_can_prepare_late(op);
    scans_ahead_of(op, !call->scans_inputs_late);
    call->variety = counter;
    call->finish = commit;
}

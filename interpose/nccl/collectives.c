#include "interpose/nccl/collectives.h"

#include "common/base/heap.h"
#include "common/results/vitals.h"
#include "interpose/call/issue.h"
#include "interpose/call/lifecycle.h"
#include "interpose/call/scans.h"
#include "interpose/core/thread.h"
#include "interpose/graphs/recording.h"
#include "interpose/nccl/communicators.h"
#include "interpose/nccl/nccl_names.h"
#include "reducers/collectives/collective_calls.h"
#include "reducers/order/events.h"
#include "reducers/scan/queue.h"

/* A communicator acts as an event that each of its operations waits for and then records. */
static void pass_through_communicator(const struct collective *collective)
{
    reducers_lock();
    event_wait((uintptr_t)collective->communicator, collective->stream, WAIT_OF_LIBRARY);
    event_record((uintptr_t)collective->communicator, collective->stream);
    reducers_unlock();
}

/* NCCL runs a communicator's operations in turn, and joins a group's streams before and after. */
static void check_order(struct collective_group *group)
{
    for (size_t i = 0; i < group->count; i++) {
        pass_through_communicator(&group->members[i]);
    }
    for (size_t i = 0; i < group->count; i++) {
        pass_through_communicator(&group->members[i]);
        group->members[i].race = issue_check_order(collective_op(&group->members[i]));
        pass_through_communicator(&group->members[i]);
    }
    for (size_t i = 0; i < group->count; i++) {
        pass_through_communicator(&group->members[i]);
    }
    coverage_add(SEEN_COLLECTIVES, (int64_t)group->count);
}

static void settle_captured(struct collective_group *group, bool is_in_graph)
{
    while (group->captured != NULL) {
        struct captured_op *captured = group->captured;
        group->captured = captured->next_in_group;
        (is_in_graph ? captured_op_close : captured_op_drop)(captured);
    }
    group->is_capture_launched = false;
}

/* Takes the newest member out of the group: it is checked in each replay, and not now. */
static void move_to_capture(struct call *call, struct collective_group *group)
{
    const struct collective *member = &group->members[--group->count];
    struct captured_op *captured = call->captured;
    call->captured = NULL;
    if (group->is_capture_launched) {
        settle_captured(group, false); /* the job never asked how those had ended */
    }
    captured_op_describe(captured, collective_op(member));
    captured->counter = SEEN_COLLECTIVES;
    captured->communicator = (uintptr_t)member->communicator;
    captured->round = member->call;
    captured->joins_previous = group->captured != NULL;
    struct captured_op **end = &group->captured;
    while (*end != NULL) {
        end = &(*end)->next_in_group;
    }
    *end = captured;
}

/* A call that NCCL refused has taken no place in its communicator's sequence. */
static void note_failure(const struct collective_group *group, ncclResult_t status)
{
    for (size_t i = group->count; i-- > 0;) {
        if (status == ncclInvalidArgument || status == ncclInvalidUsage) {
            round_withdraw(group->members[i].stamp.index);
        } else {
            rounds_abandon((uintptr_t)group->members[i].communicator, true);
        }
    }
}

static void finish_group(struct call *call)
{
    struct collective_group *group = &call->thread->group;
    communicators_collect_group(call);
    if (call->status == ncclInProgress) {
        group->is_capture_launched = group->captured != NULL;
    } else if (!group->is_capture_launched) {
        settle_captured(group, call->status == ncclSuccess);
    }
    if (call->status == ncclSuccess || call->status == ncclInProgress) {
        check_order(group);
    } else {
        note_failure(group, call->status);
    }
    scan_queue_gather();
    for (size_t i = 0; i < group->count; i++) {
        if (call->status == ncclSuccess) {
            scans_behind(collective_op(&group->members[i]));
        } else if (call->status == ncclInProgress) {
            collective_defer(&group->members[i]);
        }
    }
    scan_queue_launch_gathered();
    group->count = 0;
}

static void begin_issuing_group(struct call *call)
{
    const struct collective_group *group = &call->thread->group;
    for (size_t i = 0; i < group->count; i++) {
        /* A job that never polled may since have reused the buffers. */
        deferred_settle(group->members[i].communicator, UINT64_MAX, false);
    }
    scan_queue_gather();
    for (size_t i = 0; i < group->count; i++) {
        struct op *op = collective_op(&group->members[i]);
        vitals_note_op(op);
        round_open((uintptr_t)group->members[i].communicator, &group->members[i].call, op,
                   group->members[0].stamp.index);
        scans_ahead_of(op, true);
    }
    scan_queue_launch_gathered();
    call->finish = finish_group;
    call->finishes_on_failure = true;
}

static void drop_member_if_refused(struct call *call)
{
    if (call->status != ncclSuccess && call->status != ncclInProgress) {
        call->thread->group.count--;
    }
}

static uint64_t multiplier(enum share share, int ranks, bool is_root)
{
    bool is_absent =
        share == SHARE_NONE ||
        (!is_root && (share == SHARE_ONE_AT_ROOT || share == SHARE_EVERY_RANK_AT_ROOT));
    if (is_absent) {
        return 0;
    }
    return share == SHARE_ONE || share == SHARE_ONE_AT_ROOT ? 1 : (uint64_t)ranks;
}

void on_collective(struct call *call, struct collective_call asked, ncclComm_t communicator,
                   cudaStream_t stream)
{
    int rank = 0;
    int ranks = 0;
    bool has_stream = issue_find_stream(call, stream);
    call->wants_second_go = false;
    if (!has_stream || !communicator_find_ranks(call, communicator, &rank, &ranks)) {
        return;
    }
    call->thread->has_issued_work = true;
    call->stream->last_kernel = NULL;
    struct element element = nccl_element(asked.type);
    uint64_t bytes = asked.count * element.size;
    bool is_root = rank == asked.root;

    struct collective_group *group = &call->thread->group;
    group->members =
        heap_make_room(group->members, group->count, &group->capacity, sizeof(struct collective));
    struct collective *member = &group->members[group->count++];
    *member = (struct collective){
        .name = call->hook->name,
        .stamp = issue_stamp_here(),
        .call = {asked.kind, asked.has_root ? asked.root : NO_PEER, asked.count,
                 nccl_type_name(asked.type),
                 asked.reduces ? nccl_reduction_name(asked.reduction) : NULL},
        .communicator = communicator,
        .stream = call->stream,
        .effect = asked.reduces ? EFFECT_REDUCE : EFFECT_RECEIVE,
        .dtype = element.dtype,
        .sent =
            view_of_bytes((uintptr_t)asked.send, bytes * multiplier(asked.sent, ranks, is_root)),
        .received = view_of_bytes((uintptr_t)asked.receive,
                                  bytes * multiplier(asked.received, ranks, is_root)),
    };
    /* An in-place broadcast leaves the root's buffer as it is. */
    if (asked.sent == SHARE_ONE_AT_ROOT && view_equals(&member->sent, &member->received)) {
        member->received.run = 0;
    }

    if (call->captured != NULL) {
        move_to_capture(call, group);
    }
    if (group->depth == 0) {
        begin_issuing_group(call);
    } else if (!call->is_captured) {
        call->finish = drop_member_if_refused;
        call->finishes_on_failure = true;
    }
}

void on_group_start(struct call *call)
{
    call->thread->group.depth++;
}

static bool closes_outermost(struct collective_group *group)
{
    if (group->depth == 0) {
        return false;
    }
    group->depth--;
    return group->depth == 0;
}

void on_group_end(struct call *call)
{
    if (closes_outermost(&call->thread->group)) {
        begin_issuing_group(call);
    }
}

void on_group_simulate_end(struct call *call)
{
    if (closes_outermost(&call->thread->group)) {
        call->thread->group.count = 0;
        settle_captured(&call->thread->group, false);
    }
}

static void settle_if_done(struct call *call)
{
    ncclResult_t state = *(const ncclResult_t *)call->result;
    if (state == ncclSuccess) {
        communicators_collect_children((ncclComm_t)call->subject);
    } else if (state != ncclInProgress) {
        rounds_abandon(call->subject, true);
    }
    if (state != ncclInProgress) {
        deferred_settle((const void *)call->subject, call->amount, state == ncclSuccess);
    }
    struct collective_group *group = &call->thread->group;
    if (state != ncclInProgress && group->is_capture_launched &&
        group->captured->communicator == call->subject) {
        settle_captured(group, state == ncclSuccess);
    }
}

/* An answer says nothing of work that was deferred after the question was asked. */
void on_async_error_query(struct call *call, ncclComm_t communicator, const ncclResult_t *state)
{
    call->subject = (uintptr_t)communicator;
    call->amount = deferred_last_serial();
    call->result = state;
    call->finish = settle_if_done;
}

void on_communicator_end(struct call *call, ncclComm_t communicator)
{
    (void)call;
    deferred_settle(communicator, UINT64_MAX, false);
    reducers_lock();
    event_destroy((uintptr_t)communicator);
    reducers_unlock();
    communicator_forget(communicator);
}

/* What had landed by now was not cut short. */
void on_communicator_revoke(ncclComm_t communicator)
{
    reducers_lock();
    scan_queue_drain();
    reducers_unlock();
    rounds_abandon((uintptr_t)communicator, false);
}

void on_communicator_abort(struct call *call, ncclComm_t communicator)
{
    on_communicator_revoke(communicator);
    on_communicator_end(call, communicator);
}

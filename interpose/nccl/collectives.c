#include "interpose/nccl/collectives.h"

#include <stdatomic.h>

#include "interpose/call/captured_ops.h"
#include "interpose/call/issue.h"
#include "interpose/core/thread.h"
#include "interpose/nccl/communicators.h"
#include "interpose/nccl/nccl_names.h"

static atomic_uint_fast64_t last_deferral;

static void settle_captured(struct collective_group *group, bool is_in_graph)
{
    while (group->captured != NULL) {
        struct captured_op *captured = group->captured;
        group->captured = captured->next_in_group;
        captured_op_end(captured, is_in_graph);
    }
    group->is_capture_launched = false;
}

/* Takes the newest member out of the group: it is checked in each replay, and not now. */
static void move_to_capture(struct call *call, struct collective_group *group)
{
    const struct collective *member = &group->members.items[--group->members.count];
    struct captured_op *captured = call->captured;
    call->captured = NULL;
    if (group->is_capture_launched) {
        settle_captured(group, false); /* the job never asked how those had ended */
    }
    op_of_collective(&captured->op, member);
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

static void finish_group(struct call *call)
{
    struct collective_group *group = &call->thread->group;
    communicators_collect_group(call);
    if (call->status == ncclInProgress) {
        group->is_capture_launched = group->captured != NULL;
    } else if (!group->is_capture_launched) {
        settle_captured(group, call->status == ncclSuccess);
    }
    struct event *event = &call->event;
    event->when = call->status == ncclSuccess || call->status == ncclInProgress ? AFTER_SUCCESS
                                                                                : AFTER_FAILURE;
    event->collectives.deferral = call->status == ncclInProgress ? ++last_deferral : 0;
    event->collectives.is_refused =
        call->status == ncclInvalidArgument || call->status == ncclInvalidUsage;
    emit(event);
    group->members.count = 0;
}

static void begin_issuing_group(struct call *call)
{
    const struct collective_group *group = &call->thread->group;
    call->event = (struct event){
        EVENT_COLLECTIVES, .collectives = {group->members.items, .count = group->members.count}};
    call_announce(call);
    call->finish = finish_group;
}

static void drop_member_if_refused(struct call *call)
{
    if (call->status != ncclSuccess && call->status != ncclInProgress) {
        call->thread->group.members.count--;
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
    call->second_go = SECOND_GO_NEVER;
    if (!has_stream || !communicator_find_ranks(call, communicator, &rank, &ranks)) {
        return;
    }
    call->thread->has_issued_work = true;
    struct element element = nccl_element(asked.type);
    uint64_t bytes = asked.count * element.size;
    bool is_root = rank == asked.root;

    struct collective_group *group = &call->thread->group;
    struct collective member = {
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
    if (asked.sent == SHARE_ONE_AT_ROOT && view_equals(&member.sent, &member.received)) {
        member.received.run = 0;
    }
    APPEND(group->members, member);

    if (call->captured != NULL) {
        move_to_capture(call, group);
    }
    if (group->depth == 0) {
        begin_issuing_group(call);
    } else if (!call->is_captured) {
        call->event.kind = EVENT_COLLECTIVES;
        call->finish = drop_member_if_refused;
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
        call->thread->group.members.count = 0;
        settle_captured(&call->thread->group, false);
    }
}

void on_async_error_query(struct call *call, ncclComm_t communicator, const ncclResult_t *state)
{
    if (!call_has_succeeded(call)) {
        /* An answer says nothing of work that was deferred after the question was asked. */
        call->event =
            (struct event){EVENT_COMMUNICATOR,
                           .communicator = {.handle = communicator, .deferral = last_deferral}};
        return;
    }
    if (*state == ncclInProgress) {
        return;
    }
    if (*state == ncclSuccess) {
        communicators_collect_children(communicator);
    }
    call->event.communicator.action =
        *state == ncclSuccess ? COMMUNICATOR_READY : COMMUNICATOR_FAILED;
    call_emit_outcome(call);
    struct collective_group *group = &call->thread->group;
    if (group->is_capture_launched && group->captured->communicator == (uintptr_t)communicator) {
        settle_captured(group, *state == ncclSuccess);
    }
}

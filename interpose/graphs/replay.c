#include "interpose/graphs/replay.h"

#include "interpose/call/issue.h"
#include "interpose/call/lifecycle.h"
#include "interpose/call/scans.h"
#include "interpose/callsite/steps.h"
#include "interpose/core/thread.h"
#include "interpose/graphs/executables.h"
#include "reducers/collectives/collective_calls.h"
#include "reducers/order/events.h"
#include "reducers/scan/held.h"
#include "reducers/scan/queue.h"
#include "reducers/values/shadow_map.h"

struct replay {
    const struct plan *plan;
    struct op launch;
    struct stream *branches[MAX_BRANCHES]; /* the first is the stream of the launch */
    uint64_t first_place;
    struct clock *before_host_nodes;
};

/* Branches are kept for each launching stream: shared ones would order unrelated replays. */
static struct stream *fork_branch(struct stream *trunk, uint32_t number)
{
    static struct table branches;
    uint64_t key = (uint64_t)trunk->lane * MAX_BRANCHES + number;
    struct stream *branch = table_get(&branches, key);
    if (branch == NULL) {
        /* A legacy stream, because that kind uses up no number. */
        branch = stream_create(trunk->context, STREAM_LEGACY, NULL);
        table_put(&branches, key, branch);
    }
    branch->context = trunk->context;
    branch->label = trunk->label;
    branch->label.branch = number;
    branch->has_waited = trunk->has_waited;
    branch->last_waited_for = trunk->last_waited_for;
    clock_join(&branch->clock, &trunk->clock);
    return branch;
}

static void fork_branches(struct replay *replay)
{
    struct stream *trunk = replay->launch.stream;
    if (replay->plan->waits_for_unseen) {
        stream_wait_for_unseen(trunk);
    }
    stream_advance(trunk);
    if (replay->plan->calls_host) {
        clock_join(replay->before_host_nodes, &trunk->clock);
    }
    replay->branches[0] = trunk;
    for (uint32_t number = 1; number < replay->plan->branch_count; number++) {
        replay->branches[number] = fork_branch(trunk, number);
    }
}

static void join_branches(const struct replay *replay)
{
    const struct plan *plan = replay->plan;
    for (uint32_t number = 1; number < plan->branch_count; number++) {
        clock_join(&replay->launch.stream->clock, &replay->branches[number]->clock);
    }
    for (size_t i = 0; i < plan->op_count; i++) {
        if (plan->ops[i].is_awaited) {
            event_destroy((uintptr_t)&plan->ops[i]);
        }
    }
}

static void scan_at(const struct replay *replay, uint32_t position,
                    void (*plan_scans)(const struct op *, struct scan_list *), const struct op *op)
{
    bool has_place = replay->first_place != SCAN_NO_PLACE && position != NO_POSITION;
    struct scan_list *requests = &this_thread()->scans;
    plan_scans(op, requests);
    if (position == AFTER_GRAPH) {
        held_scans_add(replay->launch.stream, requests);
        return;
    }
    scan_queue_post(replay->launch.stream, requests,
                    has_place ? replay->first_place + position : SCAN_NO_PLACE);
}

/* The allocator does not run in a replay, so a pool's block still holds its last tenant's values.
 */
static void forget_earlier_tenants(const struct op *op)
{
    for (size_t i = 0; i < op->access_count; i++) {
        const struct access *access = &op->accesses[i];
        if (access->is_first_use && access->direction & WRITES) {
            struct range block = access->captured_in->node.range;
            struct view view = view_of_bytes(block.start, block.end - block.start);
            contents_erase(&view);
        }
    }
}

static struct op *op_in_replay(const struct replay *replay, size_t index)
{
    const struct op *captured = &replay->plan->recording->ops[index]->op;
    struct op *op = &this_thread()->op;
    struct op storage = *op;
    *op = *captured;
    op->accesses = storage.accesses;
    op->access_capacity = storage.access_capacity;
    op->access_count = 0;
    for (size_t i = 0; i < captured->access_count; i++) {
        op_add(op, captured->accesses[i]);
    }
    struct scope scope =
        scope_in_replay(captured->scope, replay->launch.scope, replay->launch.site);
    issue_stamp(op, issue_stamp_at((struct place){captured->site, scope}));
    op->stream = replay->branches[replay->plan->ops[index].branch];
    return op;
}

/* The same for the collectives that were captured as one group, and new in each replay. */
static uint64_t group_in_replay(const struct replay *replay, size_t index)
{
    while (index > 0 && replay->plan->recording->ops[index]->joins_previous) {
        index--;
    }
    return hash_mix(hash_mix(0, replay->launch.index), index);
}

static void replay_op(const struct replay *replay, size_t index)
{
    const struct planned_op *planned = &replay->plan->ops[index];
    const struct captured_op *captured = replay->plan->recording->ops[index];
    struct op *op = op_in_replay(replay, index);
    reducers_lock();
    for (size_t i = 0; i < planned->wait_count; i++) {
        event_wait((uintptr_t)&replay->plan->ops[planned->waits[i]], op->stream, WAIT_OF_LIBRARY);
    }
    if (captured->communicator != 0) {
        event_wait(captured->communicator, op->stream, WAIT_OF_LIBRARY);
        round_open(captured->communicator, &captured->round, op, group_in_replay(replay, index));
    }
    forget_earlier_tenants(op);
    scan_at(replay, planned->position_before, values_prepare, op);
    reducers_unlock();
    if (!captured->is_mark) {
        op->race = issue_check_order(op);
        issue_count(op, captured->counter);
    }
    reducers_lock();
    scan_at(replay, planned->position_after, values_commit, op);
    if (captured->communicator != 0) {
        event_record(captured->communicator, op->stream);
    }
    if (planned->precedes_host) {
        clock_join(replay->before_host_nodes, &op->stream->clock);
    }
    if (planned->is_awaited) {
        event_record((uintptr_t)planned, op->stream);
    }
    reducers_unlock();
}

static void replay_ops(struct call *call, const struct plan *plan, uint64_t first_place)
{
    struct replay replay = {
        .plan = plan,
        .launch.stream = call->stream,
        .first_place = first_place,
        .before_host_nodes = &call->awaited,
    };
    issue_stamp(&replay.launch, issue_stamp_here());
    reducers_lock();
    graph_uses_replay(&plan->recording->uses, &replay.launch);
    fork_branches(&replay);
    reducers_unlock();
    for (size_t i = 0; i < plan->op_count; i++) {
        if (plan->ops[i].runs) {
            replay_op(&replay, i);
        }
    }
    reducers_lock();
    join_branches(&replay);
    lineage_advance();
    reducers_unlock();
    if (plan->recording->ends_step) {
        step_end();
    }
}

static struct board *board_of(const struct executable *executable)
{
    return scanner_board(executable->context->scanner);
}

static void note_unknown_work(void)
{
    values_note_unseen_work();
    coverage_add(MISSED_GRAPH_LAUNCHES, 1);
}

static void follow_outside_order(struct call *call, struct outside_order outside)
{
    if (outside.waits) {
        stream_wait_for_unseen(call->stream);
    }
    if (outside.calls_host) {
        note_work_of_stream(call->stream, &call->awaited);
        call->awaited_ordering = ORDERED_IN_PRACTICE;
    }
}

static void finish_launch(struct call *call)
{
    struct executable *executable = (struct executable *)call->subject;
    bool was_replayed = call->variety;
    reducers_lock();
    if (call->status != CUDA_SUCCESS) {
        if (executable != NULL && executable->has_scan_nodes) {
            board_cancel_replay(board_of(executable), executable->channel);
        }
        if (was_replayed) {
            scan_queue_cancel(call->stream, call->amount);
            values_note_unseen_work();
        }
    } else if (call->stream != NULL) {
        if (executable != NULL && !was_replayed && !call_is_nested(call)) {
            follow_outside_order(call, executable->outside);
        }
        struct moment end = stream_advance(call->stream);
        if (executable != NULL) {
            executable->last_launch = end;
            event_record((uintptr_t)executable, call->stream);
        }
        if (!was_replayed && !call_is_nested(call)) {
            note_unknown_work();
        }
    }
    reducers_unlock();
}

/* The ops go through the reducers before the launch, which must find its scans already posted. */
void on_graph_launch(struct call *call, CUgraphExec handle, void *stream)
{
    bool has_stream = call_find_stream(call, stream);
    if (call->has_returned || call->is_captured) {
        return;
    }
    if (has_stream) {
        call_hold_stream(call);
        call->thread->has_issued_work = true;
        call->stream->last_kernel = NULL;
        struct op whole = {
            .stream = call->stream, .runs_kernels = true, .may_write_anywhere = true};
        scans_ahead_of(&whole, false);
    }
    uint64_t first_place = SCAN_NO_PLACE;
    reducers_lock();
    events_note_graph_launch();
    struct executable *executable = executable_for(handle);
    bool is_known = executable != NULL && executable->plan != NULL && has_stream &&
                    !call_is_nested(call) &&
                    executable->plan->recording->stand_in.context == call->stream->context;
    const struct plan *plan = is_known ? executable->plan : NULL;
    if (executable != NULL && executable->has_scan_nodes) {
        first_place = board_open_replay(board_of(executable), executable->channel,
                                        is_known ? plan->position_count : 1);
    }
    if (executable != NULL && has_stream) {
        /* The launches of one executable graph never overlap. */
        event_wait((uintptr_t)executable, call->stream, WAIT_OF_LIBRARY);
    }
    reducers_unlock();
    if (is_known) {
        replay_ops(call, plan, first_place);
    }
    if (is_known && plan->calls_host) {
        /* There is no learning when a host node runs, so it is taken to have run. */
        call->awaited_ordering = ORDERED_IN_PRACTICE;
    }
    call->subject = (uintptr_t)executable;
    call->amount = first_place;
    call->variety = is_known;
    call->finish = finish_launch;
    call->finishes_on_failure = true;
}

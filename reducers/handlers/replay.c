/* A graph launch counts as the ops that were captured in it. */
#include "reducers/collectives/collective_calls.h"
#include "reducers/graphs/executables.h"
#include "reducers/graphs/overwrites.h"
#include "reducers/handlers/handlers.h"
#include "reducers/order/cuda_events.h"
#include "reducers/scan/board.h"
#include "reducers/scan/held.h"
#include "reducers/scan/queue.h"
#include "reducers/scan/scans.h"
#include "reducers/values/shadow_map.h"

struct run {
    const struct plan *plan;
    struct op launch;
    struct stream *branches[MAX_BRANCHES]; /* the first is the stream of the launch */
    struct clock *before_host_nodes;
    struct replay *replay;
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

static void fork_branches(struct run *run)
{
    struct stream *trunk = run->launch.stream;
    if (run->plan->waits_for_unseen) {
        stream_wait_for_unseen(trunk);
    }
    stream_advance(trunk);
    if (run->plan->calls_host) {
        clock_join(run->before_host_nodes, &trunk->clock);
    }
    run->branches[0] = trunk;
    for (uint32_t number = 1; number < run->plan->branch_count; number++) {
        run->branches[number] = fork_branch(trunk, number);
    }
}

static void join_branches(const struct run *run)
{
    const struct plan *plan = run->plan;
    for (uint32_t number = 1; number < plan->branch_count; number++) {
        clock_join(&run->launch.stream->clock, &run->branches[number]->clock);
    }
    for (size_t i = 0; i < plan->op_count; i++) {
        if (plan->ops[i].is_awaited) {
            event_destroy((uintptr_t)&plan->ops[i]);
        }
    }
}

static void scan_at(const struct run *run, uint32_t position,
                    void (*plan_scans)(const struct op *, struct scan_list *), const struct op *op)
{
    static struct scan_list requests;
    uint64_t first = run->replay->first_place;
    bool has_place = first != SCAN_NO_PLACE && position != NO_POSITION;
    plan_scans(op, &requests);
    if (position == AFTER_GRAPH) {
        held_scans_add(run->launch.stream, &requests);
        return;
    }
    scan_queue_post(run->launch.stream, &requests, has_place ? first + position : SCAN_NO_PLACE);
}

/* The allocator does not run in a replay, so a pool's block keeps its last tenant's versions. */
static void forget_earlier_tenants(const struct op *op)
{
    for (size_t i = 0; i < op->access_count; i++) {
        const struct access *access = &op->accesses[i];
        if (access->is_first_use && access->direction & WRITES) {
            struct range block = access->captured_in->node.range;
            struct view view = view_of_bytes(block.start, block.end - block.start);
            shadow_erase(&view);
        }
    }
}

static void stamp(const struct run *run, struct op *op, struct place place)
{
    op_stamp(op, stamp_at(place));
    if (op->scope.phase == PHASE_FORWARD) {
        run->replay->forward_step = op->step;
    }
}

static struct op *op_in_replay(const struct run *run, size_t index)
{
    const struct op *captured = &run->plan->recording->ops.items[index]->op;
    static struct op replayed;
    struct op *op = &replayed;
    struct op storage = *op;
    *op = *captured;
    op->accesses = storage.accesses;
    op->access_capacity = storage.access_capacity;
    op->access_count = 0;
    for (size_t i = 0; i < captured->access_count; i++) {
        op_add(op, captured->accesses[i]);
    }
    struct scope scope = scope_in_replay(captured->scope, run->launch.scope, run->launch.site);
    stamp(run, op, (struct place){captured->site, scope});
    op->stream = run->branches[run->plan->ops[index].branch];
    return op;
}

/* The same for the collectives that were captured as one group, and new in each replay. */
static uint64_t group_in_replay(const struct run *run, size_t index)
{
    while (index > 0 && run->plan->recording->ops.items[index]->joins_previous) {
        index--;
    }
    return hash_mix(hash_mix(0, run->launch.index), index);
}

static void replay_op(const struct run *run, size_t index)
{
    const struct planned_op *planned = &run->plan->ops[index];
    const struct captured_op *captured = run->plan->recording->ops.items[index];
    struct op *op = op_in_replay(run, index);
    for (size_t i = 0; i < planned->waits.count; i++) {
        event_wait((uintptr_t)&run->plan->ops[planned->waits.items[i]], op->stream,
                   WAIT_OF_LIBRARY);
    }
    if (captured->communicator != 0) {
        event_wait(captured->communicator, op->stream, WAIT_OF_LIBRARY);
        round_open(captured->communicator, &captured->round, op, group_in_replay(run, index));
    }
    forget_earlier_tenants(op);
    scan_at(run, planned->position_before, plan_input_scans, op);
    if (!captured->is_mark) {
        op->race = work_check_order(op);
        work_count(op, captured->counter);
    }
    scan_at(run, planned->position_after, plan_output_scans, op);
    if (captured->communicator != 0) {
        event_record(captured->communicator, op->stream);
    }
    if (planned->precedes_host) {
        clock_join(run->before_host_nodes, &op->stream->clock);
    }
    if (planned->is_awaited) {
        event_record((uintptr_t)planned, op->stream);
    }
}

static void replay_ops(struct replay *replay, struct awaited *awaited)
{
    const struct plan *plan = replay->executable->plan;
    struct run run = {
        .plan = plan,
        .launch.stream = replay->stream,
        .before_host_nodes = &awaited->work,
        .replay = replay,
    };
    stamp(&run, &run.launch, *replay->place);
    graph_uses_replay(&plan->recording->uses, &run.launch);
    overwrites_before_replay(&plan->recording->uses, &run.launch);
    fork_branches(&run);
    for (size_t i = 0; i < plan->op_count; i++) {
        if (plan->ops[i].runs) {
            replay_op(&run, i);
        }
    }
    join_branches(&run);
    overwrites_after_replay(&plan->recording->uses);
    pending_ops_advance();
    if (plan->calls_host) {
        /* There is no learning when a host node runs, so it is taken to have run. */
        awaited->ordering = ORDERED_IN_PRACTICE;
    }
    if (plan->recording->ends_step) {
        step_end();
    }
}

static struct board *board_of(const struct executable *executable)
{
    return scanner_board(executable->context->scanner);
}

/* The ops go through the checks before the launch, which must find its scans already posted. */
static void prepare(struct event *event)
{
    struct replay *replay = &event->replay;
    struct stream *stream = replay->stream;
    if (stream != NULL) {
        stream->last_kernel = NULL;
        scans_ahead_of(
            &(struct op){.stream = stream, .runs_kernels = true, .may_write_anywhere = true},
            false);
    }
    events_note_graph_launch();
    struct executable *executable = executable_for(replay->handle);
    replay->executable = executable;
    if (executable == NULL) {
        return;
    }
    const struct plan *plan = executable->plan;
    replay->is_known = plan != NULL && stream != NULL && !event->is_nested &&
                       plan->recording->stand_in.context == stream->context;
    if (executable->has_scan_nodes) {
        replay->first_place = board_open_replay(board_of(executable), executable->channel,
                                                replay->is_known ? plan->position_count : 1);
    }
    if (stream != NULL) {
        /* The launches of one executable graph never overlap. */
        event_wait((uintptr_t)executable, stream, WAIT_OF_LIBRARY);
    }
    if (replay->is_known) {
        replay_ops(replay, event->awaited);
    }
}

static void note_unknown_work(const struct replay *replay, struct awaited *awaited)
{
    if (replay->executable != NULL && replay->executable->outside.waits) {
        stream_wait_for_unseen(replay->stream);
    }
    if (replay->executable != NULL && replay->executable->outside.calls_host) {
        note_work_of_stream(replay->stream, &awaited->work);
        awaited->ordering = ORDERED_IN_PRACTICE;
    }
    plan_note_unseen_work();
    coverage_add(MISSED_GRAPH_LAUNCHES, 1);
}

static void commit(const struct event *event)
{
    const struct replay *replay = &event->replay;
    if (!replay->is_known && !event->is_nested) {
        note_unknown_work(replay, event->awaited);
    }
    struct moment end = stream_advance(replay->stream);
    if (replay->executable != NULL) {
        replay->executable->last_launch = end;
        event_record((uintptr_t)replay->executable, replay->stream);
    }
}

static void cancel(const struct replay *replay)
{
    if (replay->executable != NULL && replay->executable->has_scan_nodes) {
        board_cancel_replay(board_of(replay->executable), replay->executable->channel);
    }
    if (replay->is_known) {
        scan_queue_cancel(replay->stream, replay->first_place);
        plan_note_unseen_work();
    }
}

void handle_replay(struct event *event)
{
    if (event->when == BEFORE_CALL) {
        prepare(event);
    } else if (event->when == AFTER_FAILURE) {
        cancel(&event->replay);
    } else if (event->replay.stream != NULL) {
        commit(event);
    }
}

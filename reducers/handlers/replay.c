/* A graph launch counts as the ops that were captured in it. */
#include "reducers/collectives/collective_calls.h"
#include "reducers/graphs/executables.h"
#include "reducers/graphs/outline_walk.h"
#include "reducers/graphs/overwrites.h"
#include "reducers/handlers/handlers.h"
#include "reducers/order/cuda_events.h"
#include "reducers/sampling/watch.h"
#include "reducers/scan/board.h"
#include "reducers/scan/queue.h"
#include "reducers/scan/scans.h"
#include "reducers/values/shadow_map.h"

struct run {
    struct program *program;
    const struct plan *plan;
    struct repeat repeat;
    struct scan_poster poster;
    struct clock *before_host_nodes;
    bool is_outlined; /* watch mode follows only a few of its values */
    struct outline_walk walk;
    bool takes_short_cut;
    bool has_race;
};

static struct scan_list requests;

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
    struct stream *trunk = run->poster.stream;
    if (run->plan->waits_for_unseen) {
        stream_wait_for_unseen(trunk);
    }
    run->poster.tick_of_launch = stream_advance(trunk).tick;
    if (run->plan->calls_host) {
        clock_join(run->before_host_nodes, &trunk->clock);
    }
    run->repeat.branch_count = run->plan->branch_count;
    for (uint32_t number = 0; number < run->plan->branch_count; number++) {
        struct stream *branch = number == 0 ? trunk : fork_branch(trunk, number);
        run->repeat.branches[number] =
            (struct repeat_branch){branch, clock_last(&branch->clock, branch->lane).tick};
    }
}

static void join_branches(const struct run *run)
{
    for (uint32_t number = 1; number < run->plan->branch_count; number++) {
        clock_join(&run->poster.stream->clock, &run->repeat.branches[number].stream->clock);
    }
}

static void forget_event_of(const struct planned_op *planned)
{
    if (planned->is_awaited) {
        event_destroy((uintptr_t)planned);
    }
}

/* Lets that many of the branch's ops have gone by. */
static void skip_ops(const struct repeat_branch *branch, uint32_t ticks)
{
    struct moment moment = {branch->stream->lane, branch->start + ticks};
    if (!clock_has_passed(&branch->stream->clock, moment)) {
        clock_set(&branch->stream->clock, moment);
    }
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

/* With accesses of its own, on which the plan of scans makes notes. */
static struct op *op_in_replay(const struct run *run, size_t number)
{
    static struct op op;
    struct op storage = op;
    op = repeat_op(&run->repeat, plan_op(run->plan, number));
    const struct op captured = op;
    op.accesses = storage.accesses;
    op.access_capacity = storage.access_capacity;
    op.access_count = 0;
    for (size_t i = 0; i < captured.access_count; i++) {
        op_add(&op, captured.accesses[i]);
    }
    return &op;
}

static void note_reach(const struct run *run, size_t number, struct op *op, bool is_before)
{
    const struct graph_flow *flow = run->program->flow;
    for (size_t i = 0; flow != NULL && i < op->access_count; i++) {
        const struct link *link = &flow->links.items[flow->ops[number].first_link + i];
        op->accesses[i].is_out_of_reach =
            !(is_before ? link->is_ready_before : link->is_intact_after);
    }
}

static void scan_inputs(struct run *run, size_t number, struct op *op)
{
    if (run->is_outlined) {
        outline_walk_to(&run->walk, number);
    }
    forget_earlier_tenants(op);
    note_reach(run, number, op, true);
    plan_input_scans(op, &requests);
    scan_poster_post(&run->poster, reach_of(run->plan, run->program->flow, number).position_before,
                     &requests);
}

static void scan_outputs(const struct run *run, size_t number, struct op *op)
{
    note_reach(run, number, op, false);
    plan_output_scans(op, &requests);
    scan_poster_post(&run->poster, reach_of(run->plan, run->program->flow, number).position_after,
                     &requests);
}

static bool is_judged(const struct run *run, const struct captured_op *captured)
{
    if (captured->op.reads_into == SINK_OPTIMIZER_STATE) {
        return watch_wants_state(run->repeat.first_index, run->repeat.launch.step);
    }
    return !run->is_outlined || captured_op_is_always_judged(captured);
}

static void check_order(struct run *run, struct op *op)
{
    if (run->takes_short_cut) {
        stream_advance(op->stream);
        work_note_uses(op);
    } else {
        op->race = work_check_order(op);
        run->has_race |= op->race != NULL;
    }
}

/* The same for the collectives that were captured as one group, and new in each replay. */
static uint64_t group_in_replay(const struct run *run, size_t number)
{
    while (number > 0 && run->plan->recording->ops.items[number]->joins_previous) {
        number--;
    }
    return hash_mix(hash_mix(0, run->repeat.launch.index), number);
}

static void replay_op(struct run *run, size_t number)
{
    const struct planned_op *planned = &run->plan->ops[number];
    const struct captured_op *captured = run->plan->recording->ops.items[number];
    bool has_values = is_judged(run, captured);
    if (captured->is_mark && !has_values) {
        return;
    }
    struct op *op = op_in_replay(run, number);
    op->is_unsampled = run->is_outlined;
    if (run->takes_short_cut) {
        skip_ops(&run->repeat.branches[planned->branch], planned->ticks - !captured->is_mark);
    }
    for (size_t i = 0; i < planned->waits.count; i++) {
        event_wait((uintptr_t)&run->plan->ops[planned->waits.items[i]], op->stream,
                   WAIT_OF_LIBRARY);
    }
    if (captured->communicator != 0) {
        event_wait(captured->communicator, op->stream, WAIT_OF_LIBRARY);
        round_open(captured->communicator, &captured->round, op, group_in_replay(run, number));
        op->is_unsampled = false;
    }
    if (has_values) {
        scan_inputs(run, number, op);
    }
    if (!captured->is_mark) {
        check_order(run, op);
        work_count(op, captured->counter);
    }
    if (has_values) {
        scan_outputs(run, number, op);
    }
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

static void take_short_cut(struct run *run)
{
    const struct short_cut *cut = run->program->short_cut;
    for (size_t i = 0; i < cut->stops.count; i++) {
        replay_op(run, cut->stops.items[i]);
    }
    for (size_t i = 0; i < cut->stops.count; i++) {
        forget_event_of(&run->plan->ops[cut->stops.items[i]]);
    }
    for (uint32_t number = 0; number < run->plan->branch_count; number++) {
        skip_ops(&run->repeat.branches[number], cut->branch_ticks[number]);
    }
    join_branches(run);
    short_cut_take(cut, &run->repeat);
}

static void take_every_op(struct run *run)
{
    const struct plan *plan = run->plan;
    for (size_t i = 0; i < plan->op_count; i++) {
        if (plan->ops[i].runs) {
            replay_op(run, i);
        }
    }
    for (size_t i = 0; i < plan->op_count; i++) {
        forget_event_of(&plan->ops[i]);
    }
    join_branches(run);
    if (watch_is_on() && !run->has_race && run->program->short_cut == NULL) {
        run->program->short_cut = short_cut_create(plan, run->repeat.first_index);
    }
}

static void check_ops(struct run *run)
{
    struct program *program = run->program;
    run->is_outlined = !watch_wants_whole_replay(run->repeat.first_index, run->repeat.launch.step);
    program->short_cut = short_cut_for_launch(program->short_cut);
    run->takes_short_cut = run->is_outlined && program->short_cut != NULL &&
                           short_cut_is_open(program->short_cut, run->poster.stream);
    if (run->is_outlined) {
        run->walk = (struct outline_walk){run->plan, program->outline, &run->repeat,
                                          .poster = &run->poster};
        outline_walk_begin(&run->walk);
    }
    if (run->takes_short_cut) {
        take_short_cut(run);
    } else {
        take_every_op(run);
    }
    if (run->is_outlined) {
        outline_walk_end(&run->walk);
    }
}

static void replay_ops(struct replay *replay, struct awaited *awaited)
{
    struct executable *executable = replay->executable;
    const struct plan *plan = executable->program.plan;
    struct run run = {
        .program = &executable->program,
        .plan = plan,
        .poster = {&executable->layout, replay->stream, .first_place = replay->first_place},
        .repeat.launch = stamp_at(*replay->place),
        .before_host_nodes = &awaited->work,
    };
    run.repeat.first_index = count_ops(plan->op_count);
    struct op launch = {.stream = replay->stream};
    op_stamp(&launch, run.repeat.launch);
    if (plan->recording->has_forward_ops || launch.scope.phase == PHASE_FORWARD) {
        replay->forward_step = launch.step;
    }
    graph_uses_replay(&plan->recording->uses, &launch);
    overwrites_before_replay(&plan->recording->uses, &launch);
    fork_branches(&run);
    check_ops(&run);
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

static uint32_t node_count_of(const struct executable *executable)
{
    const struct scan_layout *layout = &executable->layout;
    return layout->numbers != NULL ? layout->node_count : executable->program.plan->position_count;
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
    const struct plan *plan = executable->program.plan;
    replay->is_known = plan != NULL && stream != NULL && !event->is_nested &&
                       plan->recording->stand_in.context == stream->context;
    if (executable->has_scan_nodes) {
        replay->first_place = board_open_replay(board_of(executable), executable->channel,
                                                replay->is_known ? node_count_of(executable) : 1);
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

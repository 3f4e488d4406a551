#include "reducers/graphs/executables.h"

#include "common/base/message.h"
#include "reducers/graphs/scan_nodes.h"
#include "reducers/order/cuda_events.h"
#include "reducers/sampling/watch.h"
#include "reducers/scan/board.h"

/* From the start of an instantiation or an update until the driver has answered. */
struct change {
    struct executable *executable;
    struct program program;
    struct outside_order outside;
    struct scan_nodes nodes; /* with no graph if it gets none */
    bool had_nodes;
};

static struct table executables;

/* Destroyed, but their last replays may still be using their channels. */
static struct executable *retired;

struct executable *executable_for(const void *handle)
{
    return table_get(&executables, (uintptr_t)handle);
}

static void free_program(struct program *program)
{
    short_cut_free(program->short_cut);
    outline_free(program->outline);
    graph_flow_free(program->flow);
    plan_free(program->plan);
    *program = (struct program){0};
}

/* A new executable graph gets its layout here, and keeps it through all updates. */
static struct program program_of(struct executable *executable,
                                 const struct executable_change *asked)
{
    struct program program = {.plan =
                                  plan_create(recording_of_graph(asked->graph), asked->topology)};
    if (program.plan == NULL || !watch_is_on()) {
        return program;
    }
    plan_cut_into_stretches(program.plan);
    if (executable->layout.numbers == NULL) {
        executable->layout = scan_layout_for(program.plan);
    }
    program.flow = graph_flow_create(program.plan, &executable->layout);
    program.outline = outline_create(program.plan, program.flow);
    return program;
}

static void free_finished(void)
{
    for (struct executable **place = &retired; *place != NULL;) {
        struct executable *executable = *place;
        bool may_be_running = executable->last_launch.tick != 0 &&
                              host_has_passed(executable->last_launch) == UNORDERED;
        if (executable->channel != NULL && may_be_running) {
            place = &executable->next_retired;
            continue;
        }
        if (executable->channel != NULL) {
            board_return_channel(scanner_board(executable->context->scanner), executable->channel);
        }
        *place = executable->next_retired;
        heap_free(executable->layout.numbers);
        heap_free(executable);
    }
}

static void retire(struct executable *executable)
{
    if (executable != NULL) {
        free_program(&executable->program);
        event_destroy((uintptr_t)executable);
        executable->next_retired = retired;
        retired = executable;
        free_finished();
    }
}

static void take_channel(struct executable *executable, const struct plan *plan)
{
    executable->context = plan->recording->stand_in.context;
    if (executable->context->scanner != NULL) {
        free_finished();
        executable->channel = board_take_channel(scanner_board(executable->context->scanner));
    }
}

/* Whether an executable graph has scan nodes is settled when it is instantiated. */
static struct change *begin_change(struct executable *executable,
                                   const struct executable_change *asked)
{
    const struct topology *topology = asked->topology;
    struct change *change = HEAP_NEW(struct change);
    change->executable = executable;
    change->outside = topology->outside;
    if (topology->is_read && given_up_because() == NULL) {
        change->program = program_of(executable, asked);
    }
    if (!topology->is_read || !topology->takes_scan_nodes ||
        graph_is_being_captured(asked->graph)) {
        return change;
    }
    bool needs_nodes = executable->has_scan_nodes;
    if (asked->may_scan && change->program.plan != NULL) {
        take_channel(executable, change->program.plan);
        needs_nodes = executable->channel != NULL;
    }
    if (needs_nodes) {
        change->nodes = (struct scan_nodes){.graph = asked->graph,
                                            .scanner = executable->context->scanner,
                                            .channel = executable->channel,
                                            .layout = &executable->layout};
    }
    return change;
}

void executable_add_scan_nodes(const struct executable_change *asked)
{
    struct change *change = asked->change;
    if (change == NULL || change->nodes.graph == NULL) {
        return;
    }
    const struct program *program = &change->program;
    change->had_nodes =
        scan_nodes_add(&change->nodes, asked->topology, program->plan, program->flow);
    /* Without its scan nodes the job's update would be refused. */
    if (!change->had_nodes && change->executable->has_scan_nodes) {
        change->had_nodes =
            scan_nodes_add(&change->nodes, asked->topology, program->plan, program->flow);
    }
}

void executable_remove_scan_nodes(const struct event *event)
{
    const struct executable_change *asked = &event->executable;
    if (asked->change == NULL) {
        return;
    }
    for (size_t i = 0; i < COUNT_OF(asked->blamed_nodes) && event->when == AFTER_FAILURE; i++) {
        scan_nodes_hide(&asked->change->nodes, asked->blamed_nodes[i]);
    }
    scan_nodes_remove(&asked->change->nodes);
}

static void end_change(const struct executable_change *asked, bool has_succeeded)
{
    struct change *change = asked->change;
    struct executable *executable = change->executable;
    free_program(has_succeeded ? &executable->program : &change->program);
    if (has_succeeded) {
        executable->program = change->program;
        executable->outside = change->outside;
        executable->has_scan_nodes = change->had_nodes;
    }
    heap_free(change);
    if (asked->action == EXECUTABLE_INSTANTIATED && has_succeeded) {
        /* A device reset destroys without a call. */
        retire(table_remove(&executables, (uintptr_t)asked->handle));
        table_put(&executables, (uintptr_t)asked->handle, executable);
    } else if (asked->action == EXECUTABLE_INSTANTIATED) {
        retire(executable);
    }
}

void handle_executable(struct event *event)
{
    struct executable_change *asked = &event->executable;
    struct executable *known = executable_for(asked->handle);
    if (asked->change != NULL) {
        end_change(asked, event->when == AFTER_SUCCESS);
    } else if (asked->action == EXECUTABLE_INSTANTIATED) {
        asked->change = begin_change(HEAP_NEW(struct executable), asked);
    } else if (asked->action == EXECUTABLE_DESTROYED) {
        retire(table_remove(&executables, (uintptr_t)asked->handle));
    } else if (known != NULL && asked->action == EXECUTABLE_EDITED) {
        /* With nothing posted for them, its scan nodes read no memory. */
        free_program(&known->program);
    } else if (known != NULL && event->when == BEFORE_CALL) {
        asked->change = begin_change(known, asked);
    }
}

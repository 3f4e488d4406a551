#include "interpose/graphs/executables.h"

#include <string.h>

#include "common/base/heap.h"
#include "common/loader/driver.h"
#include "interpose/call/lifecycle.h"
#include "interpose/graphs/capture.h"
#include "interpose/graphs/scan_nodes.h"
#include "reducers/order/events.h"

#define EXECUTABLE_CALLS "cuGraphExec"
#define INSTANTIATIONS "cuGraphInstantiate"

/* From the start of an instantiation or an update until the driver has answered. */
struct change {
    struct executable *executable;
    struct plan *plan;
    struct outside_order outside;
    struct scan_nodes nodes;
    struct blamed_nodes blamed;
};

static struct table executables;

/* Destroyed, but their last replays may still be using their channels. */
static struct executable *retired;

struct executable *executable_for(CUgraphExec handle)
{
    return table_get(&executables, (uintptr_t)handle);
}

bool executables_must_see(const struct hook *hook)
{
    return strncmp(hook->name, EXECUTABLE_CALLS, strlen(EXECUTABLE_CALLS)) == 0 ||
           strncmp(hook->name, INSTANTIATIONS, strlen(INSTANTIATIONS)) == 0;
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
        heap_free(executable);
    }
}

static void retire(struct executable *executable)
{
    if (executable != NULL) {
        plan_free(executable->plan);
        event_destroy((uintptr_t)executable);
        executable->next_retired = retired;
        retired = executable;
        free_finished();
    }
}

static bool is_being_captured(CUgraph graph)
{
    const struct recording *recording = open_recordings();
    while (recording != NULL && recording->graph != graph) {
        recording = recording->next_open;
    }
    return recording != NULL;
}

static void take_channel(struct executable *executable, const struct plan *plan)
{
    executable->context = plan->recording->stand_in.context;
    if (guard_mode() == MODE_FULL && executable->context->scanner != NULL) {
        free_finished();
        executable->channel = board_take_channel(scanner_board(executable->context->scanner));
    }
}

/* Whether an executable graph has scan nodes is settled when it is instantiated. */
static struct change *begin_change(struct executable *executable, CUgraph graph,
                                   bool may_take_channel)
{
    struct change *change = HEAP_NEW(struct change);
    change->executable = executable;
    struct topology topology;
    bool is_read = topology_read(&topology, graph);
    /* Without its scan nodes the job's update would be refused, so each step gets a second try. */
    if (!is_read && executable->has_scan_nodes) {
        topology_free(&topology);
        is_read = topology_read(&topology, graph);
    }
    bool may_plan = is_read && guard_is_running();
    change->outside = topology.outside;
    reducers_lock();
    change->plan = may_plan ? plan_create(recording_of_graph(graph), &topology) : NULL;
    bool takes_nodes = is_read && topology.takes_scan_nodes && !is_being_captured(graph);
    bool needs_nodes = executable->has_scan_nodes;
    if (may_take_channel && takes_nodes && change->plan != NULL) {
        take_channel(executable, change->plan);
        needs_nodes = executable->channel != NULL;
    }
    reducers_unlock();
    if (takes_nodes && needs_nodes) {
        change->nodes = (struct scan_nodes){.graph = graph,
                                            .scanner = executable->context->scanner,
                                            .channel = executable->channel};
        if (!scan_nodes_add(&change->nodes, &topology, change->plan) &&
            executable->has_scan_nodes) {
            scan_nodes_add(&change->nodes, &topology, change->plan);
        }
    }
    topology_free(&topology);
    return change;
}

/* Returns with the lock. */
static struct executable *end_change(struct call *call)
{
    struct change *change = (struct change *)call->subject;
    struct executable *executable = change->executable;
    bool has_nodes = change->nodes.count > 0;
    if (call->status != CUDA_SUCCESS) {
        scan_nodes_hide(&change->nodes, change->blamed.node);
        scan_nodes_hide(&change->nodes, change->blamed.dependency);
    }
    scan_nodes_remove(&change->nodes);
    reducers_lock();
    if (call->status == CUDA_SUCCESS) {
        plan_free(executable->plan);
        executable->plan = change->plan;
        executable->outside = change->outside;
        executable->has_scan_nodes = has_nodes;
    } else {
        plan_free(change->plan);
    }
    heap_free(change);
    return executable;
}

/* A device reset destroys without a call. */
static void forget_earlier_owner(struct call *call)
{
    reducers_lock();
    retire(table_remove(&executables, (uintptr_t) * (const CUgraphExec *)call->result));
    reducers_unlock();
}

static void finish_instantiation(struct call *call)
{
    struct executable *executable = end_change(call);
    if (call->status == CUDA_SUCCESS) {
        uint64_t handle = (uintptr_t) * (const CUgraphExec *)call->result;
        retire(table_remove(&executables, handle)); /* a device reset destroys without a call */
        table_put(&executables, handle, executable);
    } else {
        retire(executable);
    }
    reducers_unlock();
}

static void finish_update(struct call *call)
{
    end_change(call);
    reducers_unlock();
}

static void await_answer(struct call *call, struct change *change, struct blamed_nodes blamed,
                         void (*finish)(struct call *))
{
    change->blamed = blamed;
    call->subject = (uintptr_t)change;
    call->finish = finish;
    call->finishes_on_failure = true;
}

void on_instantiate(struct call *call, const CUgraphExec *executable, CUgraph graph, uint64_t flags,
                    struct blamed_nodes blamed)
{
    if (executable == NULL || graph == NULL) {
        return;
    }
    if (!guard_is_running() || !driver_can_follow_graphs()) {
        call->result = executable;
        call->finish = forget_earlier_owner;
        return;
    }
    /* The host could not count the launches that a kernel makes. */
    bool may_scan = !(flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) && !call_is_nested(call);
    call->result = executable;
    await_answer(call, begin_change(HEAP_NEW(struct executable), graph, may_scan), blamed,
                 finish_instantiation);
}

void on_executable_update(struct call *call, CUgraphExec handle, CUgraph graph,
                          struct blamed_nodes blamed)
{
    reducers_lock();
    struct executable *executable = executable_for(handle);
    reducers_unlock();
    if (executable != NULL && graph != NULL && driver_can_follow_graphs()) {
        await_answer(call, begin_change(executable, graph, false), blamed, finish_update);
    }
}

/* With nothing posted for them, its scan nodes read no memory. */
static void forget_ops(struct call *call)
{
    reducers_lock();
    struct executable *executable = executable_for((CUgraphExec)call->subject);
    if (executable != NULL) {
        plan_free(executable->plan);
        executable->plan = NULL;
    }
    reducers_unlock();
}

void on_executable_edit(struct call *call, CUgraphExec executable)
{
    call->subject = (uintptr_t)executable;
    call->finish = forget_ops;
}

/* Before the call: afterwards another thread may already have been given the same handle. */
void on_executable_destroy(struct call *call, CUgraphExec executable)
{
    (void)call;
    reducers_lock();
    retire(table_remove(&executables, (uintptr_t)executable));
    reducers_unlock();
}

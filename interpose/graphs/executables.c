#include "interpose/graphs/executables.h"

#include "common/loader/driver.h"
#include "interpose/callsite/steps.h"
#include "interpose/core/thread.h"
#include "interpose/graphs/topology.h"

static void announce(struct call *call, struct executable_change change, struct blamed_nodes blamed)
{
    struct topology topology;
    topology_read(&topology, change.graph);
    /* Without its scan nodes the job's update would be refused, so that gets a second try. */
    if (!topology.is_read && change.action == EXECUTABLE_UPDATED) {
        topology_free(&topology);
        topology_read(&topology, change.graph);
    }
    change.topology = &topology;
    change.blamed_nodes[0] = blamed.node;
    change.blamed_nodes[1] = blamed.dependency;
    call->event = (struct event){EVENT_EXECUTABLE, .executable = change};
    call_announce(call);
    call->event.executable.topology = NULL;
    topology_free(&topology);
}

void on_instantiate(struct call *call, const CUgraphExec *executable, CUgraph graph, uint64_t flags,
                    struct blamed_nodes blamed)
{
    if (executable == NULL || graph == NULL) {
        return;
    }
    if (!call_has_succeeded(call) && guard_is_running() && driver_can_follow_graphs()) {
        /* The host could not count the launches that a kernel makes. */
        bool may_scan =
            !(flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) && !call_is_nested(call);
        announce(call,
                 (struct executable_change){EXECUTABLE_INSTANTIATED, .graph = graph,
                                            .may_scan = may_scan},
                 blamed);
    } else if (call->has_returned && call->finish != NULL) {
        call->event.executable.handle = *executable;
    } else if (call->has_returned) {
        on_executable_destroy(call, *executable); /* a device reset destroys without a call */
    }
}

void on_executable_update(struct call *call, CUgraphExec executable, CUgraph graph,
                          struct blamed_nodes blamed)
{
    if (graph != NULL && driver_can_follow_graphs()) {
        announce(call, (struct executable_change){EXECUTABLE_UPDATED, executable, .graph = graph},
                 blamed);
    }
}

void on_executable_edit(struct call *call, CUgraphExec executable)
{
    call_emit_on_success(
        call,
        (struct event){EVENT_EXECUTABLE, .executable = {EXECUTABLE_EDITED, .handle = executable}});
}

/* Before the call: afterwards another thread may already have been given the same handle. */
void on_executable_destroy(struct call *call, CUgraphExec executable)
{
    call_emit(call, &(struct event){EVENT_EXECUTABLE,
                                    .executable = {EXECUTABLE_DESTROYED, .handle = executable}});
}

void on_graph_launch(struct call *call, CUgraphExec executable, void *stream)
{
    if (call_find_stream(call, stream) && call->has_returned) {
        call->event.replay.stream = call->stream;
    }
    if (call->has_returned || call->is_captured) {
        return;
    }
    if (call->stream != NULL) {
        call_hold_stream(call);
        call->thread->has_issued_work = true;
    }
    struct place place = place_here();
    call->event =
        (struct event){EVENT_REPLAY, .replay = {executable, call->stream, .place = &place}};
    call_announce(call);
    call->event.replay.place = NULL;
    step_note_forward_op(call->event.replay.forward_step);
}

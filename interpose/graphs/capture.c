#include "interpose/graphs/capture.h"

#include "common/loader/driver_failure.h"
#include "interpose/core/thread.h"

static struct capture capture_on(const struct call *call, CUstream stream)
{
    return (struct capture){.origin = stream_named_by(stream, call->hook->is_per_thread),
                            .thread = call->thread->serial};
}

/* The stream is looked up first, since a stream that is being captured must not be asked much. */
void on_begin_capture(struct call *call, CUstream stream)
{
    if (!call->has_returned) {
        bool can_follow = call_find_stream(call, stream) && driver_can_follow_graphs();
        call->second_go = can_follow ? SECOND_GO_ON_SUCCESS : SECOND_GO_NEVER;
        return;
    }
    struct capture capture = capture_on(call, stream);
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    cuuint64_t id = 0;
    CUgraph graph = NULL;
    if (DRIVER_NEED(cuStreamGetCaptureInfo_v3, capture.origin, &status, &id, &graph, NULL, NULL,
                    NULL) &&
        status == CU_STREAM_CAPTURE_STATUS_ACTIVE) {
        capture.action = CAPTURE_BEGINS;
        capture.id = id;
        capture.graph = graph;
        capture.context = call->stream->context;
        capture.site = site_here();
        emit(&(struct event){EVENT_CAPTURE, .capture = capture});
    }
}

static struct frontier nodes_of(CUgraph graph)
{
    size_t count = 0;
    if (!DRIVER_NEED(cuGraphGetNodes, graph, NULL, &count) || count == 0) {
        return (struct frontier){0};
    }
    CUgraphNode *nodes = heap_allocate(count * sizeof(CUgraphNode));
    bool has_nodes = DRIVER_NEED(cuGraphGetNodes, graph, nodes, &count);
    return (struct frontier){(void **)nodes, has_nodes ? count : 0};
}

void on_end_capture(struct call *call, CUstream stream)
{
    if (!call_has_returned(call)) {
        return;
    }
    struct capture *capture = &call->event.capture;
    call->event = (struct event){EVENT_CAPTURE, .capture = capture_on(call, stream)};
    capture->action = CAPTURE_ENDS;
    call_emit_outcome(call);
    if (capture->graph != NULL) {
        capture->action = CAPTURE_LISTS_NODES;
        capture->nodes = nodes_of(capture->graph);
        call_emit_outcome(call);
    }
}

/* Before the call: afterwards another thread may already have been given the same handle. */
void on_graph_destroy(struct call *call, CUgraph graph)
{
    call_emit(call,
              &(struct event){EVENT_CAPTURE, .capture = {CAPTURE_DESTROYS_GRAPH, .graph = graph}});
}

void on_node_edit(struct call *call, CUgraphNode node)
{
    call_emit(call, &(struct event){EVENT_CAPTURE, .capture = {CAPTURE_EDITS_NODE, .node = node}});
}

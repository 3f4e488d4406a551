#include "sim/driver/capture.h"

#include <inttypes.h>
#include <stdlib.h>

static struct list captures;
static uint64_t last_capture_id;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

static CUresult invalidate(struct capture *capture, CUresult error)
{
    capture->is_invalidated = true;
    return error;
}

static struct capture *find_capture(uint64_t id)
{
    for (size_t i = 0; i < captures.count; i++) {
        struct capture *capture = captures.items[i];
        if (capture->id == id) {
            return capture;
        }
    }
    return NULL;
}

/* The legacy stream cannot be used while a stream that it would wait for is capturing. */
static struct capture *implicit_capture(const struct stream *stream)
{
    const struct list *others = &stream->handle.context->blocking_streams;
    for (size_t i = 0; captures.count > 0 && stream_is_legacy(stream) && i < others->count; i++) {
        const struct stream *other = others->items[i];
        if (other->capture != NULL) {
            return other->capture;
        }
    }
    return NULL;
}

CUresult capture_check_use(struct stream *stream)
{
    struct capture *implicit = implicit_capture(stream);
    if (implicit != NULL) {
        return invalidate(implicit, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    }
    if (stream->capture != NULL && stream->capture->is_invalidated) {
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    }
    return CUDA_SUCCESS;
}

static bool restricts_this_thread(const struct capture *capture)
{
    if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED) {
        return false;
    }
    if (pthread_equal(capture->thread, pthread_self())) {
        return capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    }
    return capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
           thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

CUresult capture_forbid_unsafe_call(void)
{
    CUresult result = CUDA_SUCCESS;
    for (size_t i = 0; i < captures.count; i++) {
        if (restricts_this_thread(captures.items[i])) {
            result = invalidate(captures.items[i], CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        }
    }
    return result;
}

CUresult capture_forbid_in_stream(struct stream *stream)
{
    if (stream->capture != NULL) {
        return invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
    TRY(capture_check_use(stream));
    return capture_forbid_unsafe_call();
}

CUresult capture_forbid_in_event(const struct event *event)
{
    if (event->capture_id == 0) {
        return capture_forbid_unsafe_call();
    }
    struct capture *capture = find_capture(event->capture_id);
    return capture != NULL ? invalidate(capture, CUDA_ERROR_CAPTURED_EVENT)
                           : CUDA_ERROR_CAPTURED_EVENT;
}

CUresult capture_forbid_in_context(const struct context *context)
{
    CUresult result = CUDA_SUCCESS;
    for (size_t i = 0; i < captures.count; i++) {
        struct capture *capture = captures.items[i];
        if (context_covers(context, capture->origin->handle.context)) {
            result = invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        }
    }
    return result;
}

void capture_add_node(struct stream *stream, struct action *action)
{
    struct node *node = graph_add_node(stream->capture->graph, action, &stream->frontier);
    node->is_captured = true;
    stream->frontier.count = 0;
    list_append(&stream->frontier, node);
}

static void join(struct stream *stream, struct capture *capture)
{
    stream->capture = capture;
    list_append(&capture->streams, stream);
}

CUresult capture_wait_event(struct stream *stream, const struct event *event)
{
    if (event->capture_id == 0) {
        return event->work == NULL
                   ? CUDA_SUCCESS
                   : invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    }
    struct capture *capture = find_capture(event->capture_id);
    REQUIRE(capture != NULL);
    if (stream_is_legacy(stream)) {
        return invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    }
    if (stream->capture == NULL) {
        if (stream->handle.context != capture->origin->handle.context) {
            return invalidate(capture, not_supported("a capture that spans contexts"));
        }
        join(stream, capture);
    } else if (stream->capture != capture) {
        capture->is_invalidated = true;
        return invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_MERGE);
    }
    list_merge(&stream->frontier, &event->frontier);
    return CUDA_SUCCESS;
}

/* Returns the graph, which the caller now owns. */
static struct graph *end_capture(struct capture *capture)
{
    struct graph *graph = capture->graph;
    for (size_t i = 0; i < capture->streams.count; i++) {
        struct stream *stream = capture->streams.items[i];
        stream->capture = NULL;
        list_clear(&stream->frontier);
    }
    graph->is_being_captured = false;
    list_clear(&capture->streams);
    list_remove(&captures, capture);
    free(capture);
    return graph;
}

void capture_leave(struct stream *stream)
{
    if (stream->capture == NULL) {
        return;
    }
    if (stream->capture->origin == stream) {
        graph_destroy(end_capture(stream->capture));
    } else {
        list_remove(&stream->capture->streams, stream);
        list_clear(&stream->frontier);
        stream->capture = NULL;
    }
}

CUresult cuStreamBeginCapture_v2(CUstream handle, CUstreamCaptureMode mode)
{
    struct stream *stream = NULL;
    ENTER();
    REQUIRE((unsigned)mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    TRY(stream_find(handle, &stream));
    if (stream_is_legacy(stream)) {
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    }
    if (stream->capture != NULL) {
        return CUDA_ERROR_ILLEGAL_STATE;
    }
    log_call("stream=%" PRIu64, stream->handle.id);
    struct capture *capture = sim_allocate(sizeof *capture);
    capture->id = ++last_capture_id;
    capture->mode = mode;
    capture->thread = pthread_self();
    capture->origin = stream;
    capture->graph = graph_create(HANDLE_GRAPH, stream->handle.context);
    capture->graph->is_being_captured = true;
    list_append(&captures, capture);
    join(stream, capture);
    return CUDA_SUCCESS;
}

static CUresult check_complete(const struct capture *capture)
{
    if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
        !pthread_equal(capture->thread, pthread_self())) {
        return CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
    }
    if (capture->is_invalidated) {
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    }
    for (size_t i = 0; i < capture->graph->nodes.count; i++) {
        const struct node *node = capture->graph->nodes.items[i];
        if (node->is_captured && node->successors == 0 &&
            !list_contains(&capture->origin->frontier, node)) {
            return CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
        }
    }
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph *graph_handle)
{
    struct stream *stream = NULL;
    ENTER();
    REQUIRE(graph_handle != NULL);
    *graph_handle = NULL;
    TRY(stream_find(handle, &stream));
    if (stream->capture == NULL) {
        return CUDA_ERROR_ILLEGAL_STATE;
    }
    if (stream->capture->origin != stream) {
        return invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    }
    log_call("stream=%" PRIu64, stream->handle.id);
    CUresult result = check_complete(stream->capture);
    struct graph *graph = end_capture(stream->capture);
    if (result == CUDA_SUCCESS) {
        *graph_handle = (CUgraph)graph;
    } else {
        graph_destroy(graph);
    }
    return result;
}

/* All edges are of the default kind. Earlier arrays stay, since the program may hold them. */
static const CUgraphEdgeData *default_edge_data(size_t count)
{
    static CUgraphEdgeData *zeros;
    static size_t capacity;
    if (count > capacity) {
        capacity = 2 * count;
        zeros = sim_allocate(capacity * sizeof *zeros);
    }
    return zeros;
}

CUresult cuStreamGetCaptureInfo_v3(CUstream handle, CUstreamCaptureStatus *status, cuuint64_t *id,
                                   CUgraph *graph, const CUgraphNode **dependencies,
                                   const CUgraphEdgeData **edge_data, size_t *dependency_count)
{
    struct stream *stream = NULL;
    ENTER();
    REQUIRE(status != NULL);
    TRY(stream_find(handle, &stream));
    if (implicit_capture(stream) != NULL) {
        return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    }
    const struct capture *capture = stream->capture;
    if (capture == NULL || capture->is_invalidated) {
        *status =
            capture == NULL ? CU_STREAM_CAPTURE_STATUS_NONE : CU_STREAM_CAPTURE_STATUS_INVALIDATED;
        return CUDA_SUCCESS;
    }
    if (edge_data != NULL) {
        REQUIRE(dependencies != NULL);
        *edge_data = default_edge_data(stream->frontier.count);
    }
    *status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    if (id != NULL) {
        *id = capture->id;
    }
    if (graph != NULL) {
        *graph = (CUgraph)capture->graph;
    }
    if (dependencies != NULL) {
        *dependencies = (const CUgraphNode *)stream->frontier.items;
    }
    if (dependency_count != NULL) {
        *dependency_count = stream->frontier.count;
    }
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                   CUgraph *graph, const CUgraphNode **dependencies,
                                   size_t *dependency_count)
{
    return cuStreamGetCaptureInfo_v3(stream, status, id, graph, dependencies, NULL,
                                     dependency_count);
}

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id)
{
    return cuStreamGetCaptureInfo_v2(stream, status, id, NULL, NULL, NULL);
}

CUresult cuStreamUpdateCaptureDependencies(CUstream handle, CUgraphNode *dependencies, size_t count,
                                           unsigned flags)
{
    struct stream *stream = NULL;
    ENTER();
    REQUIRE((count == 0 || dependencies != NULL) && flags <= CU_STREAM_SET_CAPTURE_DEPENDENCIES);
    TRY(stream_find(handle, &stream));
    if (stream->capture == NULL) {
        return CUDA_ERROR_ILLEGAL_STATE;
    }
    TRY(capture_check_use(stream));
    for (size_t i = 0; i < count; i++) {
        const struct node *node = handle_find(dependencies[i], HANDLE_GRAPH_NODE);
        REQUIRE(node != NULL && node->graph == stream->capture->graph);
    }
    /* The caller's array may be the stream's own. */
    struct list frontier = {0};
    if (flags == CU_STREAM_ADD_CAPTURE_DEPENDENCIES) {
        list_merge(&frontier, &stream->frontier);
    }
    list_merge(&frontier, &(struct list){.items = (void **)dependencies, .count = count});
    list_clear(&stream->frontier);
    stream->frontier = frontier;
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
    return cuStreamGetCaptureInfo(stream, status, NULL);
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    ENTER();
    REQUIRE(mode != NULL && (unsigned)*mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    CUstreamCaptureMode previous = thread_mode;
    thread_mode = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}

#include "sim/nccl/strong_stream.h"

struct capture_stream {
    cuuint64_t capture_id;
    CUstream stream;
};

CUresult capture_of(CUstream stream, struct capture *capture)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    *capture = (struct capture){.origin = stream};
    return driver()->cuStreamGetCaptureInfo(stream, &status, &capture->id, &capture->graph, NULL,
                                            NULL);
}

CUresult strong_stream_create(struct strong_stream *strong)
{
    TRY(driver()->cuStreamCreateWithPriority(&strong->live, CU_STREAM_NON_BLOCKING, 0));
    return driver()->cuEventCreate(&strong->serial, CU_EVENT_DISABLE_TIMING);
}

void strong_stream_destroy(struct strong_stream *strong)
{
    for (size_t i = 0; i < strong->captures.count; i++) {
        driver()->cuStreamDestroy(((struct capture_stream *)strong->captures.items[i])->stream);
    }
    list_free_items(&strong->captures);
    driver()->cuStreamDestroy(strong->live);
    driver()->cuEventDestroy(strong->serial);
}

/* The capture's own, or else one whose capture has ended, or else a new one. */
static CUresult find_capture_stream(struct strong_stream *strong, cuuint64_t capture_id,
                                    struct capture_stream **found)
{
    for (size_t i = 0; i < strong->captures.count; i++) {
        struct capture_stream *known = strong->captures.items[i];
        CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
        if (known->capture_id == capture_id) {
            *found = known;
            return CUDA_SUCCESS;
        }
        TRY(driver()->cuStreamIsCapturing(known->stream, &status));
        *found = status == CU_STREAM_CAPTURE_STATUS_NONE ? known : *found;
    }
    if (*found == NULL) {
        struct capture_stream fresh = {0};
        TRY(driver()->cuStreamCreateWithPriority(&fresh.stream, CU_STREAM_NON_BLOCKING, 0));
        *found = sim_duplicate(&fresh, sizeof fresh);
        list_append(&strong->captures, *found);
    }
    return CUDA_SUCCESS;
}

static CUresult set_dependencies(CUstream stream, const CUgraphNode *nodes, size_t count)
{
    return driver()->cuStreamUpdateCaptureDependencies(stream, (CUgraphNode *)nodes, count,
                                                       CU_STREAM_SET_CAPTURE_DEPENDENCIES);
}

static CUresult get_dependencies(CUstream stream, const CUgraphNode **nodes, size_t *count)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    return driver()->cuStreamGetCaptureInfo(stream, &status, NULL, NULL, nodes, count);
}

/* Brings the stream into the capture, depending on nothing. */
static CUresult join_capture(CUstream stream, const struct capture *capture)
{
    CUevent event = NULL;
    TRY(driver()->cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    CUresult result = driver()->cuEventRecord(event, capture->origin);
    if (result == CUDA_SUCCESS) {
        result = driver()->cuStreamWaitEvent(stream, event, 0);
    }
    driver()->cuEventDestroy(event);
    TRY(result);
    return set_dependencies(stream, NULL, 0);
}

CUresult strong_stream_acquire(struct strong_stream *strong, const struct capture *capture,
                               CUstream *stream)
{
    if (capture->graph == NULL) {
        *stream = strong->live;
        return strong->was_captured ? driver()->cuStreamWaitEvent(*stream, strong->serial, 0)
                                    : CUDA_SUCCESS;
    }
    struct capture_stream *own = NULL;
    TRY(find_capture_stream(strong, capture->id, &own));
    *stream = own->stream;
    if (own->capture_id == capture->id) {
        return CUDA_SUCCESS;
    }
    own->capture_id = capture->id;
    TRY(join_capture(*stream, capture));
    if (!strong->was_captured) {
        strong->was_captured = true;
        TRY(driver()->cuEventRecord(strong->serial, strong->live));
    }
    return driver()->cuStreamWaitEvent(*stream, strong->serial, CU_EVENT_WAIT_EXTERNAL);
}

static CUresult copy_dependencies(CUstream to, CUstream from)
{
    const CUgraphNode *nodes = NULL;
    size_t count = 0;
    TRY(get_dependencies(from, &nodes, &count));
    return set_dependencies(to, nodes, count);
}

/* Waiting for the event would keep the stream's old edges too, so a passing stream does that. */
static CUresult skip_to_event(CUstream stream, CUevent event)
{
    CUstream passing = NULL;
    TRY(driver()->cuStreamCreateWithPriority(&passing, CU_STREAM_NON_BLOCKING, 0));
    CUresult result = driver()->cuStreamWaitEvent(passing, event, 0);
    if (result == CUDA_SUCCESS) {
        result = copy_dependencies(stream, passing);
    }
    driver()->cuStreamDestroy(passing);
    return result;
}

static CUresult add_record_node(CUgraph graph, CUevent event, CUstream stream)
{
    CUgraphNode record = NULL;
    const CUgraphNode *nodes = NULL;
    size_t count = 0;
    TRY(driver()->cuGraphAddEventRecordNode(&record, graph, NULL, 0, event));
    TRY(get_dependencies(stream, &nodes, &count));
    for (size_t i = 0; i < count; i++) {
        TRY(driver()->cuGraphAddDependencies(graph, &nodes[i], &record, 1));
    }
    return set_dependencies(stream, &record, 1);
}

CUresult strong_stream_release(struct strong_stream *strong, const struct capture *capture,
                               CUstream stream, CUevent finished)
{
    if (capture->graph != NULL) {
        TRY(skip_to_event(stream, finished));
        return add_record_node(capture->graph, strong->serial, stream);
    }
    TRY(driver()->cuStreamWaitEvent(stream, finished, 0));
    return strong->was_captured ? driver()->cuEventRecord(strong->serial, stream) : CUDA_SUCCESS;
}

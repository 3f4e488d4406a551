#include "sim/driver/capture.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MILLISECONDS_PER_SECOND = 1000
};

CUresult event_find(CUevent handle, struct event **event)
{
    *event = handle_find(handle, HANDLE_EVENT);
    return *event != NULL ? (*event)->handle.context->sticky_error : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuEventCreate(CUevent *handle, unsigned flags)
{
    const unsigned known = CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS;
    struct context *context = NULL;
    ENTER();
    REQUIRE(handle != NULL && (flags & ~known) == 0);
    TRY(context_current(&context));
    struct event *event = sim_allocate(sizeof *event);
    handle_open(&event->handle, HANDLE_EVENT, context);
    event->flags = flags;
    *handle = (CUevent)event;
    return CUDA_SUCCESS;
}

void event_destroy(void *object)
{
    struct event *event = object;
    handle_close(&event->handle);
    work_release(event->work);
    list_clear(&event->frontier);
    free(event);
}

CUresult cuEventDestroy_v2(CUevent handle)
{
    ENTER();
    struct event *event = handle_find(handle, HANDLE_EVENT);
    if (event == NULL) {
        return CUDA_ERROR_INVALID_HANDLE;
    }
    event_destroy(event);
    return CUDA_SUCCESS;
}

/* No process can open the handle. */
CUresult cuIpcGetEventHandle(CUipcEventHandle *exported, CUevent handle)
{
    struct event *event = NULL;
    ENTER();
    TRY(event_find(handle, &event));
    REQUIRE(exported != NULL && (event->flags & CU_EVENT_INTERPROCESS) != 0);
    *exported = (CUipcEventHandle){0};
    return CUDA_SUCCESS;
}

CUresult event_record(CUevent event_handle, CUstream stream_handle, unsigned flags)
{
    struct event *event = NULL;
    struct stream *stream = NULL;
    TRY(event_find(event_handle, &event));
    TRY(stream_find(stream_handle, &stream));
    if (context_root(event->handle.context) != context_root(stream->handle.context)) {
        return CUDA_ERROR_INVALID_HANDLE;
    }
    if (flags != CU_EVENT_RECORD_DEFAULT) {
        return not_supported("recording an event as an external graph node");
    }
    TRY(capture_check_use(stream));
    log_call("stream=%" PRIu64 " event=%" PRIu64, stream->handle.id, event->handle.id);
    list_clear(&event->frontier);
    if (stream->capture != NULL) {
        work_hold(&event->work, NULL);
        event->capture_id = stream->capture->id;
        list_merge(&event->frontier, &stream->frontier);
    } else {
        stream_issue(stream, stream_begin_work(stream, NULL));
        work_hold(&event->work, stream->last);
        event->capture_id = 0;
    }
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    ENTER();
    return event_record(event, stream, CU_EVENT_RECORD_DEFAULT);
}

CUresult cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags)
{
    ENTER();
    return event_record(event, stream, flags);
}

CUresult cuStreamWaitEvent(CUstream stream_handle, CUevent event_handle, unsigned flags)
{
    struct event *event = NULL;
    struct stream *stream = NULL;
    ENTER();
    TRY(stream_find(stream_handle, &stream));
    TRY(event_find(event_handle, &event));
    REQUIRE(flags == CU_EVENT_WAIT_DEFAULT || flags == CU_EVENT_WAIT_EXTERNAL);
    TRY(capture_check_use(stream));
    log_call("stream=%" PRIu64 " event=%" PRIu64, stream->handle.id, event->handle.id);
    if (flags == CU_EVENT_WAIT_EXTERNAL) {
        return event_node_capture_wait(stream, event);
    }
    if (stream->capture != NULL || event->capture_id != 0) {
        return capture_wait_event(stream, event);
    }
    struct work *work = stream_begin_work(stream, NULL);
    work_run_after(work, event->work);
    stream_issue(stream, work);
    return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent handle)
{
    struct event *event = NULL;
    ENTER();
    TRY(event_find(handle, &event));
    TRY(capture_forbid_in_event(event));
    log_call("event=%" PRIu64 " blocks", event->handle.id);
    return event->work != NULL ? schedule_wait(event->work) : CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent handle)
{
    struct event *event = NULL;
    ENTER();
    TRY(event_find(handle, &event));
    TRY(capture_forbid_in_event(event));
    bool is_done = schedule_poll(event->work);
    log_call("event=%" PRIu64 " %s", event->handle.id, is_done ? "done" : "pending");
    TRY(event->handle.context->sticky_error);
    return is_done ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

static CUresult finish_time(CUevent handle, double *seconds)
{
    struct event *event = NULL;
    TRY(event_find(handle, &event));
    if (event->work == NULL || (event->flags & CU_EVENT_DISABLE_TIMING) != 0) {
        return CUDA_ERROR_INVALID_HANDLE;
    }
    if (!schedule_poll(event->work)) {
        return CUDA_ERROR_NOT_READY;
    }
    *seconds = event->work->finish_seconds;
    return CUDA_SUCCESS;
}

/* The host's time between the two records being run. It says nothing of a real GPU. */
CUresult cuEventElapsedTime_v2(float *milliseconds, CUevent start, CUevent end)
{
    double start_seconds = 0;
    double end_seconds = 0;
    ENTER();
    REQUIRE(milliseconds != NULL);
    TRY(finish_time(start, &start_seconds));
    TRY(finish_time(end, &end_seconds));
    *milliseconds = (float)((end_seconds - start_seconds) * MILLISECONDS_PER_SECOND);
    return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
    return cuEventElapsedTime_v2(milliseconds, start, end);
}

#include "sim/driver/capture.h"

#include <inttypes.h>
#include <stdlib.h>

/* Each thread's default streams, one for each context. Their handles are never given out. */
struct own_stream {
    uint64_t context_id;
    struct stream *stream;
};

static _Thread_local struct list own_streams;

static bool is_blocking(const struct stream *stream)
{
    return (stream->flags & CU_STREAM_NON_BLOCKING) == 0;
}

bool stream_is_legacy(const struct stream *stream)
{
    return stream == stream->handle.context->legacy_stream;
}

struct stream *stream_create(struct context *context, unsigned flags, int priority)
{
    struct stream *stream = sim_allocate(sizeof *stream);
    handle_open(&stream->handle, HANDLE_STREAM, context);
    stream->flags = flags;
    stream->priority = priority;
    if (is_blocking(stream)) {
        list_append(&context->blocking_streams, stream);
    }
    return stream;
}

static void free_stream(struct stream *stream)
{
    work_release(stream->last);
    queue_clear(&stream->launches);
    free(stream);
}

/* A blocking stream outlives its handle: the legacy stream must still wait for its work. */
void stream_destroy(void *object)
{
    struct stream *stream = object;
    capture_leave(stream);
    handle_close(&stream->handle);
    stream->is_destroyed = true;
    if (!is_blocking(stream)) {
        free_stream(stream);
    }
}

void streams_forget_destroyed(struct context *context)
{
    for (size_t i = context->blocking_streams.count; i-- > 0;) {
        struct stream *stream = context->blocking_streams.items[i];
        if (stream->is_destroyed && (stream->last == NULL || stream->last->is_done)) {
            list_remove(&context->blocking_streams, stream);
            free_stream(stream);
        }
    }
}

static struct stream *own_stream(struct context *context)
{
    for (size_t i = 0; i < own_streams.count; i++) {
        const struct own_stream *own = own_streams.items[i];
        if (own->context_id == context->handle.id) {
            return own->stream;
        }
    }
    struct own_stream own = {
        .context_id = context->handle.id,
        .stream = stream_create(context, CU_STREAM_DEFAULT, LOWEST_PRIORITY),
    };
    list_append(&own_streams, sim_duplicate(&own, sizeof own));
    return own.stream;
}

CUresult stream_find(CUstream handle, struct stream **stream)
{
    if (handle == NULL) {
        handle = sim_per_thread_call ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
    }
    if (handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD) {
        struct context *context = NULL;
        TRY(context_current(&context));
        *stream = handle == CU_STREAM_LEGACY ? context->legacy_stream : own_stream(context);
        return CUDA_SUCCESS;
    }
    *stream = handle_find(handle, HANDLE_STREAM);
    return *stream != NULL ? (*stream)->handle.context->sticky_error : CUDA_ERROR_INVALID_HANDLE;
}

CUresult stream_find_current(CUstream handle, struct stream **stream)
{
    struct context *context = NULL;
    TRY(context_current(&context));
    TRY(stream_find(handle, stream));
    return (*stream)->handle.context == context ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

struct work *stream_begin_work(struct stream *stream, struct action *action)
{
    struct context *context = stream->handle.context;
    struct work *work = work_create(context, stream->handle.id, action);
    work_run_after(work, context->awaited);
    work_run_after(work, context_root(context)->awaited);
    if (stream_is_legacy(stream)) {
        for (size_t i = 0; i < context->blocking_streams.count; i++) {
            const struct stream *other = context->blocking_streams.items[i];
            work_run_after(work, other->last);
        }
        return work;
    }
    work_run_after(work, stream->last);
    if (is_blocking(stream)) {
        work_run_after(work, context->legacy_stream->last);
    }
    return work;
}

void stream_issue(struct stream *stream, struct work *work)
{
    work_release(stream->last);
    stream->last = work;
    schedule_issue(work);
}

static CUresult submit(struct stream *stream, struct action *action, bool blocks)
{
    TRY(capture_check_use(stream));
    if (stream->capture != NULL) {
        log_call("stream=%" PRIu64 " %s captured", stream->handle.id, action->task.name);
        capture_add_node(stream, action);
        return CUDA_SUCCESS;
    }
    log_call("stream=%" PRIu64 " %s%s", stream->handle.id, action->task.name,
             blocks ? " blocks" : "");
    stream_issue(stream, stream_begin_work(stream, action));
    if (blocks) {
        return schedule_wait(stream->last);
    }
    queue_count_launch(stream, stream->last);
    return CUDA_SUCCESS;
}

CUresult stream_submit_task(struct stream *stream, const struct sim_task *task, bool blocks)
{
    struct action *action = action_create(task);
    CUresult result = submit(stream, action, blocks);
    action_release(action);
    return result;
}

CUresult stream_wait(struct stream *stream)
{
    TRY(capture_forbid_in_stream(stream));
    log_call("stream=%" PRIu64 " blocks", stream->handle.id);
    if (stream_is_legacy(stream)) {
        stream_issue(stream, stream_begin_work(stream, NULL));
    }
    return stream->last != NULL ? schedule_wait(stream->last) : CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream handle)
{
    struct stream *stream = NULL;
    ENTER();
    TRY(stream_find(handle, &stream));
    return stream_wait(stream);
}

CUresult cuStreamQuery(CUstream handle)
{
    struct stream *stream = NULL;
    ENTER();
    TRY(stream_find(handle, &stream));
    TRY(capture_forbid_in_stream(stream));
    struct context *context = stream->handle.context;
    bool is_done = true;
    if (stream_is_legacy(stream)) {
        for (size_t i = 0; i < context->blocking_streams.count; i++) {
            const struct stream *other = context->blocking_streams.items[i];
            is_done &= schedule_poll(other->last);
        }
    } else {
        is_done = schedule_poll(stream->last);
    }
    log_call("stream=%" PRIu64 " %s", stream->handle.id, is_done ? "done" : "pending");
    TRY(context->sticky_error);
    return is_done ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuStreamCreateWithPriority(CUstream *handle, unsigned flags, int priority)
{
    struct context *context = NULL;
    ENTER();
    REQUIRE(handle != NULL && (flags & ~(unsigned)CU_STREAM_NON_BLOCKING) == 0);
    TRY(context_current(&context));
    if (priority > LOWEST_PRIORITY) {
        priority = LOWEST_PRIORITY;
    } else if (priority < HIGHEST_PRIORITY) {
        priority = HIGHEST_PRIORITY;
    }
    streams_forget_destroyed(context);
    *handle = (CUstream)stream_create(context, flags, priority);
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *handle, unsigned flags)
{
    return cuStreamCreateWithPriority(handle, flags, LOWEST_PRIORITY);
}

CUresult cuStreamDestroy_v2(CUstream handle)
{
    ENTER();
    struct stream *stream = handle_find(handle, HANDLE_STREAM);
    if (stream == NULL) {
        return CUDA_ERROR_INVALID_HANDLE;
    }
    stream_destroy(stream);
    return CUDA_SUCCESS;
}

/* Copies the stream's record out, so that the getters below need no lock. */
static CUresult describe(CUstream handle, const void *output, struct stream *copy)
{
    struct stream *stream = NULL;
    ENTER();
    REQUIRE(output != NULL);
    TRY(stream_find(handle, &stream));
    *copy = *stream;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetFlags(CUstream handle, unsigned *flags)
{
    struct stream stream;
    TRY(describe(handle, flags, &stream));
    *flags = stream.flags;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetPriority(CUstream handle, int *priority)
{
    struct stream stream;
    TRY(describe(handle, priority, &stream));
    *priority = stream.priority;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetId(CUstream handle, unsigned long long *id)
{
    struct stream stream;
    TRY(describe(handle, id, &stream));
    *id = stream.handle.id;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetDevice(CUstream handle, CUdevice *device)
{
    struct stream stream;
    TRY(describe(handle, device, &stream));
    *device = stream.handle.context->device;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream handle, CUcontext *context)
{
    struct stream stream;
    TRY(describe(handle, context, &stream));
    *context = (CUcontext)stream.handle.context;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx_v2(CUstream handle, CUcontext *context, CUgreenCtx *green_context)
{
    struct stream stream;
    TRY(describe(handle, context, &stream));
    struct context *own = stream.handle.context;
    if (own->primary != NULL && handle == CU_STREAM_PER_THREAD) {
        return CUDA_ERROR_INVALID_HANDLE;
    }
    *context = (CUcontext)context_root(own);
    if (green_context != NULL) {
        *green_context = own->primary != NULL ? (CUgreenCtx)own : NULL;
    }
    return CUDA_SUCCESS;
}

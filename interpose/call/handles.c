#include "interpose/call/handles.h"

#include "common/base/heap.h"
#include "common/loader/driver_failure.h"
#include "common/results/vitals.h"
#include "interpose/call/lifecycle.h"
#include "interpose/core/emit.h"
#include "interpose/core/thread.h"

static void note_gpu(CUdevice device)
{
    static struct loss name = {.description = "the log does not say which GPU this is"};
    CUuuid uuid;
    size_t capacity = 0;
    if (DRIVER_TRY(&name, cuDeviceGetUuid_v2, &uuid, device) &&
        DRIVER_TRY(&name, cuDeviceTotalMem_v2, &capacity, device)) {
        vitals_note_gpu(device, &uuid, capacity);
    }
}

static struct context *add_context(CUcontext handle, uint64_t id)
{
    CUdevice device = 0;
    bool entered = driver_enter(handle);
    bool has_device = DRIVER_NEED(cuCtxGetDevice, &device);
    driver_leave(entered);
    if (!has_device) {
        return NULL;
    }
    note_gpu(device);
    guard_start();

    struct event event = {EVENT_LIFETIME, .lifetime = {CONTEXT_BEGINS, handle, id, device}};
    emit(&event);
    return event.lifetime.context;
}

struct context *context_for_handle(void *given)
{
    CUcontext handle = given;
    unsigned long long id = 0;
    if (!driver_is_loaded() || (handle == NULL && !DRIVER_NEED(cuCtxGetCurrent, &handle)) ||
        handle == NULL || !DRIVER_NEED(cuCtxGetId, handle, &id)) {
        return NULL;
    }
    struct context *context = engine_context(handle, id);
    return context != NULL ? context : add_context(handle, id);
}

void on_context_end(void *handle)
{
    emit(&(struct event){EVENT_LIFETIME, .lifetime = {CONTEXT_ENDS, .handle = handle}});
}

void *handle_of_green_context(void *green)
{
    CUcontext handle = NULL;
    bool can_ask = green != NULL && driver_is_loaded() && driver.cuCtxFromGreenCtx != NULL;
    return can_ask && DRIVER_NEED(cuCtxFromGreenCtx, &handle, green) ? handle : NULL;
}

/* The driver tells whether a context is a green one only through one of its streams. */
static struct context *context_of_stream(CUstream stream, CUcontext handle)
{
    static struct loss primary = {.description = "a green context may pass for a separate one"};
    struct context *context = context_for_handle(handle);
    CUcontext primary_handle = NULL;
    CUgreenCtx green = NULL;
    if (context != NULL && driver.cuStreamGetCtx_v2 != NULL &&
        DRIVER_TRY(&primary, cuStreamGetCtx_v2, stream, &primary_handle, &green) && green != NULL) {
        context->primary = context_for_handle(primary_handle);
    }
    return context;
}

static struct stream *find_or_add(uint64_t key, struct context *context, enum stream_kind kind,
                                  CUstream handle)
{
    struct event event = {EVENT_LIFETIME, .lifetime = {STREAM_BEGINS, handle, key,
                                                       .stream_kind = kind, .context = context}};
    if (context != NULL) {
        emit(&event);
    }
    return event.lifetime.stream;
}

static void remember_own_stream(uint64_t key)
{
    struct thread *thread = this_thread();
    for (size_t i = 0; i < thread->own_stream_count; i++) {
        if (thread->own_stream_keys[i] == key) {
            return;
        }
    }
    thread->own_stream_keys = heap_make_room(thread->own_stream_keys, thread->own_stream_count,
                                             &thread->own_stream_capacity, sizeof(key));
    thread->own_stream_keys[thread->own_stream_count++] = key;
}

SLOW_PATH static struct stream *find_default_stream(CUstream handle)
{
    struct context *context = context_of_stream(handle, NULL);
    if (context == NULL) {
        return NULL;
    }
    bool is_legacy = handle == CU_STREAM_LEGACY;
    uint64_t key = hash_mix(hash_mix(0, (uintptr_t)context), is_legacy ? 0 : this_thread()->serial);
    if (!is_legacy) {
        remember_own_stream(key);
    }
    return find_or_add(key, context, is_legacy ? STREAM_LEGACY : STREAM_PER_THREAD, handle);
}

static struct stream *default_stream(CUstream handle)
{
    unsigned long long id = 0;
    if (!DRIVER_NEED(cuCtxGetId, NULL, &id)) {
        return NULL;
    }
    struct recent_streams *recents = &this_thread()->recent_streams;
    struct recent_stream *recent =
        handle == CU_STREAM_LEGACY ? &recents->legacy : &recents->per_thread;
    if (recent->stream == NULL || recent->id != id) {
        *recent = (struct recent_stream){id, find_default_stream(handle)};
    }
    return recent->stream;
}

/* A stream's context need not be the thread's. */
SLOW_PATH static struct stream *find_created_stream(CUstream handle, uint64_t id)
{
    struct stream *stream = engine_stream(id);
    if (stream != NULL) {
        return stream;
    }
    CUcontext context = NULL;
    unsigned flags = 0;
    if (!DRIVER_NEED(cuStreamGetCtx, handle, &context) ||
        !DRIVER_NEED(cuStreamGetFlags, handle, &flags)) {
        return NULL;
    }
    enum stream_kind kind = flags & CU_STREAM_NON_BLOCKING ? STREAM_NON_BLOCKING : STREAM_BLOCKING;
    return find_or_add(id, context_of_stream(handle, context), kind, handle);
}

static struct stream *created_stream(CUstream handle)
{
    unsigned long long id = 0;
    if (!DRIVER_NEED(cuStreamGetId, handle, &id)) {
        return NULL;
    }
    struct recent_stream *recent = &this_thread()->recent_streams.created[id % RECENT_STREAMS];
    if (recent->stream == NULL || recent->id != id) {
        *recent = (struct recent_stream){id, find_created_stream(handle, id)};
    }
    return recent->stream;
}

static bool is_default(CUstream handle)
{
    return handle == NULL || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD;
}

/* This is asked first of all, since other queries may invalidate a capture. */
static bool ask_if_captured(CUstream handle, bool *is_captured)
{
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    if (!driver_is_loaded() || !DRIVER_NEED(cuStreamIsCapturing, handle, &capture)) {
        return false;
    }
    *is_captured = capture != CU_STREAM_CAPTURE_STATUS_NONE;
    return true;
}

void *stream_named_by(void *handle, bool null_is_per_thread)
{
    if (handle != NULL) {
        return handle;
    }
    return null_is_per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
}

struct stream *stream_for_handle(void *given, bool null_is_per_thread, bool *is_captured)
{
    CUstream handle = stream_named_by(given, null_is_per_thread);
    /* The legacy stream cannot be captured. Only the capture of another keeps work off it. */
    bool may_be_captured = handle != CU_STREAM_LEGACY || engine_has_open_capture();
    if (!driver_is_loaded() || (may_be_captured && !ask_if_captured(handle, is_captured)) ||
        *is_captured) {
        return NULL;
    }
    return is_default(handle) ? default_stream(handle) : created_stream(handle);
}

bool stream_key_of(void *handle, uint64_t *key)
{
    bool is_captured = false;
    unsigned long long id = 0;
    if (is_default(handle) || !ask_if_captured(handle, &is_captured) || is_captured ||
        !DRIVER_NEED(cuStreamGetId, handle, &id)) {
        return false;
    }
    *key = id;
    return true;
}

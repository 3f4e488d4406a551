/* Contexts, primary and created, and each thread's stack of them. */
#include "sim/driver/capture.h"
#include "sim/driver/memory.h"
#include "sim/driver/module.h"

#include <inttypes.h>

enum {
    MAX_STACK_DEPTH = 64
};

static struct context primaries[MAX_DEVICES];
static _Thread_local struct context *stack[MAX_STACK_DEPTH];
static _Thread_local int depth;

static struct context *top_of_stack(void)
{
    return depth > 0 ? stack[depth - 1] : NULL;
}

/* A NULL handle means the current context. A sticky error does not matter here. */
static CUresult find_active(CUcontext handle, struct context **context)
{
    *context = handle != NULL ? handle_find(handle, HANDLE_CONTEXT) : top_of_stack();
    if (*context == NULL) {
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    return (*context)->is_active ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult context_find(CUcontext handle, struct context **context)
{
    TRY(find_active(handle, context));
    return (*context)->sticky_error;
}

CUresult context_current(struct context **context)
{
    return context_find(NULL, context);
}

/* A primary context keeps its handle across a reset, but gets a new id. */
void context_activate(struct context *context, CUdevice device)
{
    handle_open(&context->handle, HANDLE_CONTEXT, NULL);
    context->device = device;
    context->is_active = true;
    context->sticky_error = CUDA_SUCCESS;
    context->legacy_stream = stream_create(context, CU_STREAM_DEFAULT, LOWEST_PRIORITY);
    log_call("context=%" PRIu64 " device=%d", context->handle.id, device);
}

void context_deactivate(struct context *context)
{
    if (!context->is_active) {
        return;
    }
    log_call("context=%" PRIu64 " blocks", context->handle.id);
    schedule_drain(context);
    context->is_active = false;
    handles_visit(context, HANDLE_EVENT, event_destroy);
    handles_visit(context, HANDLE_STREAM, stream_destroy);
    handles_visit(context, HANDLE_MODULE, module_unload);
    streams_forget_destroyed(context);
    memory_free_all(context);
    list_clear(&context->peers);
    work_hold(&context->awaited, NULL);
    work_hold(&context->last_in_queue, NULL);
    queue_clear(&context->launches);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *handle, CUdevice device)
{
    ENTER();
    REQUIRE(handle != NULL);
    TRY(device_check(device));
    struct context *context = &primaries[device];
    if (!context->is_active) {
        context->is_primary = true;
        context_activate(context, device);
    }
    context->retains++;
    *handle = (CUcontext)context;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device)
{
    ENTER();
    TRY(device_check(device));
    if (primaries[device].retains == 0) {
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    if (--primaries[device].retains == 0) {
        context_deactivate(&primaries[device]);
    }
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device)
{
    ENTER();
    TRY(device_check(device));
    context_deactivate(&primaries[device]);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxSetFlags_v2(CUdevice device, unsigned flags)
{
    ENTER();
    TRY(device_check(device));
    REQUIRE((flags & ~(unsigned)CU_CTX_FLAGS_MASK) == 0);
    primaries[device].flags = flags;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *is_active)
{
    ENTER();
    TRY(device_check(device));
    REQUIRE(flags != NULL && is_active != NULL);
    *flags = primaries[device].flags;
    *is_active = primaries[device].is_active;
    return CUDA_SUCCESS;
}

CUresult cuCtxCreate_v2(CUcontext *handle, unsigned flags, CUdevice device)
{
    ENTER();
    REQUIRE(handle != NULL && depth < MAX_STACK_DEPTH);
    TRY(device_check(device));
    struct context *context = sim_allocate(sizeof *context);
    context->flags = flags;
    context_activate(context, device);
    stack[depth++] = context;
    *handle = (CUcontext)context;
    return CUDA_SUCCESS;
}

CUresult cuCtxCreate_v4(CUcontext *handle, CUctxCreateParams *params, unsigned flags,
                        CUdevice device)
{
    if (params != NULL && (params->numExecAffinityParams > 0 || params->cigParams != NULL)) {
        return not_supported("cuCtxCreate with affinity or graphics parameters");
    }
    return cuCtxCreate_v2(handle, flags, device);
}

CUresult cuCtxDestroy_v2(CUcontext handle)
{
    struct context *context = NULL;
    ENTER();
    REQUIRE(handle != NULL);
    TRY(find_active(handle, &context));
    if (context->is_primary) {
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    context_deactivate(context);
    if (top_of_stack() == context) {
        depth--;
    }
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext handle)
{
    ENTER();
    REQUIRE(handle != NULL && depth < MAX_STACK_DEPTH);
    struct context *context = handle_find(handle, HANDLE_CONTEXT);
    if (context == NULL) {
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    if (!context->is_active && !context->is_primary) {
        log_call("context=%" PRIu64 " destroyed", context->handle.id);
    }
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *handle)
{
    ENTER();
    if (depth == 0) {
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    depth--;
    if (handle != NULL) {
        *handle = (CUcontext)stack[depth];
    }
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext handle)
{
    ENTER();
    struct context *context = handle_find(handle, HANDLE_CONTEXT);
    if (handle != NULL && context == NULL) {
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    if (depth > 0) {
        depth--;
    }
    if (context != NULL) {
        stack[depth++] = context;
    }
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *handle)
{
    ENTER();
    REQUIRE(handle != NULL);
    *handle = (CUcontext)top_of_stack();
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext handle)
{
    struct context *context = NULL;
    ENTER();
    REQUIRE(device != NULL);
    TRY(find_active(handle, &context));
    *device = context->device;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    return cuCtxGetDevice_v2(device, NULL);
}

CUresult cuCtxGetId(CUcontext handle, unsigned long long *id)
{
    struct context *context = NULL;
    ENTER();
    REQUIRE(id != NULL);
    TRY(find_active(handle, &context));
    *id = context->handle.id;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetFlags(unsigned *flags)
{
    struct context *context = NULL;
    ENTER();
    REQUIRE(flags != NULL);
    TRY(context_current(&context));
    *flags = context->flags;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetStreamPriorityRange(int *lowest, int *highest)
{
    struct context *context = NULL;
    ENTER();
    TRY(context_current(&context));
    if (lowest != NULL) {
        *lowest = LOWEST_PRIORITY;
    }
    if (highest != NULL) {
        *highest = HIGHEST_PRIORITY;
    }
    return CUDA_SUCCESS;
}

static CUresult synchronize(CUcontext handle)
{
    struct context *context = NULL;
    TRY(context_find(handle, &context));
    TRY(capture_forbid_in_context(context));
    log_call("context=%" PRIu64 " blocks", context->handle.id);
    return schedule_drain(context);
}

CUresult cuCtxSynchronize(void)
{
    ENTER();
    return synchronize(NULL);
}

CUresult cuCtxSynchronize_v2(CUcontext handle)
{
    ENTER();
    return synchronize(handle);
}

CUresult cuCtxEnablePeerAccess(CUcontext handle, unsigned flags)
{
    struct context *context = NULL;
    struct context *peer = NULL;
    ENTER();
    REQUIRE(handle != NULL && flags == 0);
    TRY(context_current(&context));
    TRY(context_find(handle, &peer));
    if (peer->device == context->device) {
        return CUDA_ERROR_INVALID_DEVICE;
    }
    if (list_contains(&context->peers, peer)) {
        return CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
    }
    list_append(&context->peers, peer);
    return CUDA_SUCCESS;
}

CUresult cuCtxDisablePeerAccess(CUcontext handle)
{
    struct context *context = NULL;
    ENTER();
    TRY(context_current(&context));
    if (!list_contains(&context->peers, handle)) {
        return CUDA_ERROR_PEER_ACCESS_NOT_ENABLED;
    }
    TRY(schedule_drain(context));
    list_remove(&context->peers, handle);
    return CUDA_SUCCESS;
}

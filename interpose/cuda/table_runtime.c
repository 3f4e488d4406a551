/* The wrapped functions of the CUDA runtime. The others are seen when they reach the driver. */
#include "interpose/call/handles.h"
#include "interpose/core/wrap.h"
#include "interpose/cuda/allocations.h"
#include "interpose/cuda/copies.h"
#include "interpose/cuda/host_functions.h"
#include "interpose/cuda/syncs.h"
#include "interpose/graphs/executables.h"
#include "interpose/kernels/launches.h"

/* Declared only in a header for nvcc's generated C++. */
cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments,
                               size_t shared_bytes, cudaStream_t stream);

static struct pitched side_of(struct cudaPitchedPtr pointer, struct cudaPos position)
{
    return (struct pitched){
        (uintptr_t)pointer.ptr, pointer.pitch, pointer.ysize, position.x, position.y, position.z};
}

static struct extent extent_of(struct cudaExtent extent)
{
    return (struct extent){extent.width, extent.height, extent.depth};
}

/* With a CUDA array on one side, widths count its elements; the driver's call has them in bytes. */
static void on_copy_3d(struct call *call, const struct cudaMemcpy3DParms *copy, cudaStream_t stream,
                       enum form form)
{
    if (copy == NULL || copy->srcArray != NULL || copy->dstArray != NULL) {
        call_leave_to_driver(call);
        return;
    }
    on_box_copy(call, side_of(copy->dstPtr, copy->dstPos), side_of(copy->srcPtr, copy->srcPos),
                extent_of(copy->extent), stream, form);
}

// clang-format off
#define AT(pointer) ((uintptr_t)(pointer))
#define FIELDS(function, per_thread) (.name = #function, .layer = LAYER_CUDA, .is_per_thread = (per_thread))

#define RUNTIME(function, handler, ...) \
    CHECK_SIGNATURE(__typeof__(&(function)), cudaError_t, __VA_ARGS__) \
    FORWARDER(forward_##function, cudaError_t, cudaErrorSharedObjectSymbolNotFound, handler, __VA_ARGS__) \
    EXPORT_FOR_BOTH_MAJORS(function, #function, "libcudart.so", forward_##function, cudaError_t, \
                           FIELDS(function, false), __VA_ARGS__)

/* A function with a second symbol, for code built with a per-thread default stream. */
#define STREAMED(function, suffix, handler, ...) \
    RUNTIME(function, handler, __VA_ARGS__) \
    EXPORT_FOR_BOTH_MAJORS(function##suffix, #function #suffix, "libcudart.so", forward_##function, \
                           cudaError_t, FIELDS(function, true), __VA_ARGS__)

/* A function whose signature differs between the majors. The tests compile this with both. */
#define ONLY_IN(major, function, handler, ...) \
    FORWARDER(forward_##function##major, cudaError_t, cudaErrorSharedObjectSymbolNotFound, handler, __VA_ARGS__) \
    _Static_assert(CUDART_VERSION / 1000 != (major) || __builtin_types_compatible_p( \
        __typeof__(&(function)), cudaError_t (*)(PARAMETERS(__VA_ARGS__))), #function " has another signature"); \
    VERSIONED_EXPORT(function##major, #function, "libcudart.so." #major, forward_##function##major, \
                     cudaError_t, FIELDS(function, false), __VA_ARGS__) \
    VERSIONED_EXPORT(function##_ptsz##major, #function "_ptsz", "libcudart.so." #major, \
                     forward_##function##major, cudaError_t, FIELDS(function, true), __VA_ARGS__)

#define STREAM (cudaStream_t, stream)
#define EVENT (cudaEvent_t, event)
#define LAUNCH (dim3, grid), (dim3, block), (void **, arguments), (size_t, shared_bytes), STREAM
#define COPY (void *, target), (const void *, source), (size_t, size), (enum cudaMemcpyKind, kind)
#define PEER_COPY (void *, target), (int, target_device), (const void *, source), (int, source_device), (size_t, size)
#define COPY_2D (void *, target), (size_t, target_pitch), (const void *, source), (size_t, source_pitch), \
    (size_t, width), (size_t, height), (enum cudaMemcpyKind, kind)
#define BATCH_ATTRIBUTES (size_t, count), (struct cudaMemcpyAttributes *, attributes), \
    (size_t *, attribute_indices), (size_t, attribute_count)
#define SET (void *, target), (int, value), (size_t, size)
#define SET_2D (void *, target), (size_t, pitch), (int, value), (size_t, width), (size_t, height)
#define SET_3D (struct cudaPitchedPtr, target), (int, value), (struct cudaExtent, extent)

#define ON_BATCH on_copy_batch(call, targets, sources, sizes, count, \
    (struct batch_attributes){attributes, attribute_indices, attribute_count}, stream)
#define ON_LAUNCH on_runtime_launch(call, &(cudaLaunchConfig_t){grid, block, .stream = stream}, kernel, arguments)
#define ON_COPY_2D(stream, form) on_box_copy(call, rows_at(AT(target), target_pitch), \
    rows_at(AT(source), source_pitch), (struct extent){width, height, 1}, stream, form)
#define ON_SET_2D(stream, form) \
    on_box_memset(call, rows_at(AT(target), pitch), (struct extent){width, height, 1}, stream, form)
#define ON_SET_3D(stream, form) \
    on_box_memset(call, side_of(target, (struct cudaPos){0}), extent_of(extent), stream, form)

STREAMED(cudaLaunchKernel, _ptsz, ON_LAUNCH, (const void *, kernel), LAUNCH)
STREAMED(cudaLaunchCooperativeKernel, _ptsz, ON_LAUNCH, (const void *, kernel), LAUNCH)
STREAMED(__cudaLaunchKernel, _ptsz, ON_LAUNCH, (cudaKernel_t, kernel), LAUNCH)
STREAMED(cudaLaunchKernelExC, _ptsz, on_runtime_launch(call, config, kernel, arguments),
    (const cudaLaunchConfig_t *, config), (const void *, kernel), (void **, arguments))
STREAMED(cudaGraphLaunch, _ptsz, on_graph_launch(call, graph, stream), (cudaGraphExec_t, graph), STREAM)
STREAMED(cudaLaunchHostFunc, _ptsz, on_host_function(call, stream, &function, &data),
    STREAM, (cudaHostFn_t, function), (void *, data))
STREAMED(cudaStreamAddCallback, _ptsz,
    function = (__typeof__(function))on_stream_callback(call, stream, (any_function)function, &data),
    STREAM, (cudaStreamCallback_t, function), (void *, data), (unsigned, flags))

STREAMED(cudaMemcpy, _ptds, on_copy(call, AT(target), AT(source), size, NULL, FORM_SYNC), COPY)
STREAMED(cudaMemcpyAsync, _ptsz, on_copy(call, AT(target), AT(source), size, stream, FORM_ASYNC), COPY, STREAM)
STREAMED(cudaMemcpy2D, _ptds, ON_COPY_2D(NULL, FORM_SYNC), COPY_2D)
STREAMED(cudaMemcpy2DAsync, _ptsz, ON_COPY_2D(stream, FORM_ASYNC), COPY_2D, STREAM)
STREAMED(cudaMemcpy3D, _ptds, on_copy_3d(call, copy, NULL, FORM_SYNC), (const struct cudaMemcpy3DParms *, copy))
STREAMED(cudaMemcpy3DAsync, _ptsz, on_copy_3d(call, copy, stream, FORM_ASYNC),
    (const struct cudaMemcpy3DParms *, copy), STREAM)
RUNTIME(cudaMemcpyPeer, on_peer_copy(call, transfer_of_bytes(AT(target), AT(source), size)), PEER_COPY)
RUNTIME(cudaMemcpyPeerAsync, on_copy(call, AT(target), AT(source), size, stream, FORM_ASYNC), PEER_COPY, STREAM)
ONLY_IN(12, cudaMemcpyBatchAsync, ON_BATCH,
    (void **, targets), (void **, sources), (size_t *, sizes), BATCH_ATTRIBUTES, (size_t *, failed_index), STREAM)
ONLY_IN(13, cudaMemcpyBatchAsync, ON_BATCH,
    (void *const *, targets), (const void *const *, sources), (const size_t *, sizes), BATCH_ATTRIBUTES, STREAM)

STREAMED(cudaMemset, _ptds, on_memset(call, AT(target), size, NULL, FORM_SYNC), SET)
STREAMED(cudaMemsetAsync, _ptsz, on_memset(call, AT(target), size, stream, FORM_ASYNC), SET, STREAM)
STREAMED(cudaMemset2D, _ptds, ON_SET_2D(NULL, FORM_SYNC), SET_2D)
STREAMED(cudaMemset2DAsync, _ptsz, ON_SET_2D(stream, FORM_ASYNC), SET_2D, STREAM)
STREAMED(cudaMemset3D, _ptds, ON_SET_3D(NULL, FORM_SYNC), SET_3D)
STREAMED(cudaMemset3DAsync, _ptsz, ON_SET_3D(stream, FORM_ASYNC), SET_3D, STREAM)

RUNTIME(cudaMalloc, on_allocate(call, address, size, MEMORY_DEVICE), (void **, address), (size_t, size))
RUNTIME(cudaMallocPitch, on_allocate_pitched(call, address, pitch, height),
    (void **, address), (size_t *, pitch), (size_t, width), (size_t, height))
RUNTIME(cudaMallocManaged, on_allocate(call, address, size, MEMORY_MANAGED),
    (void **, address), (size_t, size), (unsigned, flags))
RUNTIME(cudaMallocHost, on_allocate(call, address, size, MEMORY_PINNED), (void **, address), (size_t, size))
RUNTIME(cudaHostAlloc, on_allocate(call, address, size, MEMORY_PINNED),
    (void **, address), (size_t, size), (unsigned, flags))
RUNTIME(cudaHostRegister, on_register_host(call, AT(address), size, flags),
    (void *, address), (size_t, size), (unsigned, flags))
STREAMED(cudaMallocAsync, _ptsz, on_allocate_on_stream(call, address, size, stream),
    (void **, address), (size_t, size), STREAM)
STREAMED(cudaMallocFromPoolAsync, _ptsz, on_allocate_on_stream(call, address, size, stream),
    (void **, address), (size_t, size), (cudaMemPool_t, pool), STREAM)
RUNTIME(cudaIpcGetMemHandle, on_memory_use(USE_SHARED, AT(address), 1), (cudaIpcMemHandle_t *, handle), (void *, address))
RUNTIME(cudaFree, on_free(call, AT(address)), (void *, address))
RUNTIME(cudaFreeHost, on_free(call, AT(address)), (void *, address))
RUNTIME(cudaHostUnregister, on_free(call, AT(address)), (void *, address))
STREAMED(cudaFreeAsync, _ptsz, on_free_on_stream(call, AT(address), stream), (void *, address), STREAM)

STREAMED(cudaEventRecord, _ptsz, on_event_record(call, event, stream, false), EVENT, STREAM)
STREAMED(cudaEventRecordWithFlags, _ptsz, on_event_record(call, event, stream, flags & cudaEventRecordExternal),
    EVENT, STREAM, (unsigned, flags))
STREAMED(cudaStreamWaitEvent, _ptsz, on_stream_wait_event(call, stream, event), STREAM, EVENT, (unsigned, flags))
RUNTIME(cudaEventSynchronize, on_host_wait_event(call, event, WAITER_SYNCHRONISES), EVENT)
RUNTIME(cudaEventQuery, on_host_wait_event(call, event, WAITER_QUERIES), EVENT)
RUNTIME(cudaEventDestroy, on_event_destroy(call, event), EVENT)
RUNTIME(cudaIpcOpenEventHandle, on_event_import(call, event), (cudaEvent_t *, event), (cudaIpcEventHandle_t, handle))
STREAMED(cudaStreamSynchronize, _ptsz, on_host_wait_stream(call, stream, WAITER_SYNCHRONISES), STREAM)
STREAMED(cudaStreamQuery, _ptsz, on_host_wait_stream(call, stream, WAITER_QUERIES), STREAM)
RUNTIME(cudaStreamDestroy, on_stream_destroy(call, stream), STREAM)
RUNTIME(cudaDeviceSynchronize, on_host_wait_context(call, NULL))
RUNTIME(cudaDeviceReset, on_context_end(NULL))
// clang-format on

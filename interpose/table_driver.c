/* The wrapped functions of the CUDA driver. cuGetProcAddress is in proc_address.c. */
#include <cudaTypedefs.h>

#include "interpose/allocations.h"
#include "interpose/cubins.h"
#include "interpose/driver_copies.h"
#include "interpose/graphs/capture.h"
#include "interpose/graphs/executables.h"
#include "interpose/graphs/replay.h"
#include "interpose/host/access.h"
#include "interpose/host_functions.h"
#include "interpose/launches.h"
#include "interpose/syncs.h"
#include "interpose/wrap.h"

/* CUDA 12's headers lack these. The tests compile this file with 13's as well. */
#if CUDA_VERSION < 13000
typedef CUresult (*PFN_cuCtxSynchronize_v13000)(CUcontext);
typedef CUresult (*PFN_cuMemcpyBatchAsync_v13000)(CUdeviceptr *, CUdeviceptr *, size_t *, size_t,
                                                  CUmemcpyAttributes *, size_t *, size_t, CUstream);
typedef CUresult (*PFN_cuMemcpy3DBatchAsync_v13000)(size_t, CUDA_MEMCPY3D_BATCH_OP *,
                                                    unsigned long long, CUstream);
typedef PFN_cuMemcpyBatchAsync_v13000 PFN_cuMemcpyBatchAsync_v13000_ptsz;
typedef PFN_cuMemcpy3DBatchAsync_v13000 PFN_cuMemcpy3DBatchAsync_v13000_ptsz;
#endif

static void on_memory_operations(struct call *call, CUstream stream,
                                 const CUstreamBatchMemOpParams *operations, unsigned count)
{
    for (unsigned i = 0; operations != NULL && i < count; i++) {
        if (operations[i].operation == CU_STREAM_MEM_OP_WAIT_VALUE_32 ||
            operations[i].operation == CU_STREAM_MEM_OP_WAIT_VALUE_64) {
            on_stream_wait_value(call, stream);
            return;
        }
    }
    on_stream_action(call, stream);
}

// clang-format off
/*
 * Each ABI gets two wrappers. The export forwards to the next definition, which may be another
 * interposer's; the one from cuGetProcAddress forwards to what that call had found.
 */
#define ABI(id, base, exported, abi, per_thread, pointer_type, forwarder, ...) \
    CHECK_SIGNATURE(pointer_type, CUresult, __VA_ARGS__) \
    PLAIN_EXPORT(id, exported, forwarder, CUresult, \
                 (.name = (base), .layer = LAYER_CUDA, .is_per_thread = (per_thread)), __VA_ARGS__) \
    WRAPPER(id##_by_address, static, , forwarder, CUresult, \
            (.name = (base), .layer = LAYER_CUDA, .is_per_thread = (per_thread), .driver_version = (abi)), \
            __VA_ARGS__)

/* Names are only ever pasted or quoted here, since cuda.h defines many of them as macros. */
#define DRIVER(base, tag, abi, handler, ...) \
    FORWARDER(forward_##base##abi, CUresult, CUDA_ERROR_NOT_FOUND, handler, __VA_ARGS__) \
    ABI(base##abi, #base, #base #tag, abi, false, PFN_##base##_v##abi, forward_##base##abi, __VA_ARGS__)

#define STREAMED(base, tag, abi, suffix, suffix_abi, handler, ...) \
    FORWARDER(forward_##base##abi, CUresult, CUDA_ERROR_NOT_FOUND, handler, __VA_ARGS__) \
    ABI(base##abi, #base, #base #tag, abi, false, PFN_##base##_v##abi, forward_##base##abi, __VA_ARGS__) \
    ABI(base##abi##suffix, #base, #base #tag #suffix, suffix_abi, true, \
        PFN_##base##_v##suffix_abi##suffix, forward_##base##abi, __VA_ARGS__)

#define AT(pointer) ((uintptr_t)(pointer))
#define STREAM (CUstream, stream)
#define EVENT (CUevent, event)
#define LAUNCH (CUfunction, kernel), (unsigned, grid_x), (unsigned, grid_y), (unsigned, grid_z), \
    (unsigned, block_x), (unsigned, block_y), (unsigned, block_z), (unsigned, shared_bytes), STREAM, \
    (void **, arguments)
#define ON_BATCH on_copy_batch(call, targets, sources, sizes, count, \
    (struct batch_attributes){attributes, attribute_indices, attribute_count}, stream)
#define ON_LAUNCH(extra) on_driver_launch(call, kernel, (dim3){grid_x, grid_y, grid_z}, \
    (dim3){block_x, block_y, block_z}, arguments, extra, stream)
#define ON_COPY(stream, form) on_copy(call, AT(target), AT(source), size, stream, form)
#define COPY(target_type, source_type) (target_type, target), (source_type, source), (size_t, size)
#define PEER_COPY (CUdeviceptr, target), (CUcontext, target_context), (CUdeviceptr, source), \
    (CUcontext, source_context), (size_t, size)
#define BATCH (CUdeviceptr *, targets), (CUdeviceptr *, sources), (size_t *, sizes), (size_t, count), \
    (CUmemcpyAttributes *, attributes), (size_t *, attribute_indices), (size_t, attribute_count)
#define BATCH_3D (size_t, count), (CUDA_MEMCPY3D_BATCH_OP *, copies)

#define MEMSETS(bits, type) \
    STREAMED(cuMemsetD##bits, _v2, 3020, _ptds, 7000, \
        on_memset(call, target, count * sizeof(value), NULL, FORM_SYNC), \
        (CUdeviceptr, target), (type, value), (size_t, count)) \
    STREAMED(cuMemsetD##bits##Async, , 3020, _ptsz, 7000, \
        on_memset(call, target, count * sizeof(value), stream, FORM_ASYNC), \
        (CUdeviceptr, target), (type, value), (size_t, count), STREAM) \
    STREAMED(cuMemsetD2D##bits, _v2, 3020, _ptds, 7000, \
        on_box_memset(call, rows_at(target, pitch), (struct extent){width * sizeof(value), height, 1}, \
                      NULL, FORM_SYNC), \
        (CUdeviceptr, target), (size_t, pitch), (type, value), (size_t, width), (size_t, height)) \
    STREAMED(cuMemsetD2D##bits##Async, , 3020, _ptsz, 7000, \
        on_box_memset(call, rows_at(target, pitch), (struct extent){width * sizeof(value), height, 1}, \
                      stream, FORM_ASYNC), \
        (CUdeviceptr, target), (size_t, pitch), (type, value), (size_t, width), (size_t, height), STREAM)

STREAMED(cuLaunchKernel, , 4000, _ptsz, 7000, ON_LAUNCH(extra), LAUNCH, (void **, extra))
STREAMED(cuLaunchCooperativeKernel, , 9000, _ptsz, 9000, ON_LAUNCH(NULL), LAUNCH)
STREAMED(cuLaunchKernelEx, , 11060, _ptsz, 11060, on_driver_launch_ex(call, config, kernel, arguments, extra),
    (const CUlaunchConfig *, config), (CUfunction, kernel), (void **, arguments), (void **, extra))
STREAMED(cuGraphLaunch, , 10000, _ptsz, 10000, on_graph_launch(call, graph, stream), (CUgraphExec, graph), STREAM)
STREAMED(cuLaunchHostFunc, , 10000, _ptsz, 10000, on_host_function(call, stream, &function, &data),
    STREAM, (CUhostFn, function), (void *, data))
STREAMED(cuStreamAddCallback, , 5000, _ptsz, 7000,
    function = (__typeof__(function))on_stream_callback(call, stream, (any_function)function, &data),
    STREAM, (CUstreamCallback, function), (void *, data), (unsigned, flags))
DRIVER(cuDevicePrimaryCtxReset, _v2, 11000, host_access_end_context(), (CUdevice, device))
DRIVER(cuCtxDestroy, _v2, 4000, host_access_end_context(), (CUcontext, context))
DRIVER(cuModuleLoad, , 2000, on_module_load(call, module, path), (CUmodule *, module), (const char *, path))
DRIVER(cuModuleLoadData, , 2000, on_module_load_data(call, module, image), (CUmodule *, module), (const void *, image))
DRIVER(cuModuleUnload, , 2000, on_module_unload(call, module), (CUmodule, module))
DRIVER(cuLibraryUnload, , 12000, on_unload(call), (CUlibrary, library))

STREAMED(cuMemcpy, , 4000, _ptds, 7000, ON_COPY(NULL, FORM_SYNC), COPY(CUdeviceptr, CUdeviceptr))
STREAMED(cuMemcpyHtoD, _v2, 3020, _ptds, 7000, ON_COPY(NULL, FORM_SYNC), COPY(CUdeviceptr, const void *))
STREAMED(cuMemcpyDtoH, _v2, 3020, _ptds, 7000, ON_COPY(NULL, FORM_SYNC), COPY(void *, CUdeviceptr))
STREAMED(cuMemcpyDtoD, _v2, 3020, _ptds, 7000, ON_COPY(NULL, FORM_SYNC), COPY(CUdeviceptr, CUdeviceptr))
STREAMED(cuMemcpyAsync, , 4000, _ptsz, 7000, ON_COPY(stream, FORM_ASYNC), COPY(CUdeviceptr, CUdeviceptr), STREAM)
STREAMED(cuMemcpyHtoDAsync, _v2, 3020, _ptsz, 7000, ON_COPY(stream, FORM_ASYNC), COPY(CUdeviceptr, const void *), STREAM)
STREAMED(cuMemcpyDtoHAsync, _v2, 3020, _ptsz, 7000, ON_COPY(stream, FORM_ASYNC), COPY(void *, CUdeviceptr), STREAM)
STREAMED(cuMemcpyDtoDAsync, _v2, 3020, _ptsz, 7000, ON_COPY(stream, FORM_ASYNC), COPY(CUdeviceptr, CUdeviceptr), STREAM)
STREAMED(cuMemcpyPeer, , 4000, _ptds, 7000, on_peer_copy(call, transfer_of_bytes(target, source, size)), PEER_COPY)
STREAMED(cuMemcpyPeerAsync, , 4000, _ptsz, 7000, ON_COPY(stream, FORM_ASYNC), PEER_COPY, STREAM)
STREAMED(cuMemcpy2D, _v2, 3020, _ptds, 7000, on_driver_copy_2d(call, copy, NULL, FORM_SYNC), (const CUDA_MEMCPY2D *, copy))
STREAMED(cuMemcpy2DUnaligned, _v2, 3020, _ptds, 7000, on_driver_copy_2d(call, copy, NULL, FORM_SYNC),
    (const CUDA_MEMCPY2D *, copy))
STREAMED(cuMemcpy2DAsync, _v2, 3020, _ptsz, 7000, on_driver_copy_2d(call, copy, stream, FORM_ASYNC),
    (const CUDA_MEMCPY2D *, copy), STREAM)
STREAMED(cuMemcpy3D, _v2, 3020, _ptds, 7000, on_driver_copy_3d(call, copy, NULL, FORM_SYNC), (const CUDA_MEMCPY3D *, copy))
STREAMED(cuMemcpy3DAsync, _v2, 3020, _ptsz, 7000, on_driver_copy_3d(call, copy, stream, FORM_ASYNC),
    (const CUDA_MEMCPY3D *, copy), STREAM)
STREAMED(cuMemcpy3DPeer, , 4000, _ptds, 7000, on_driver_peer_copy_3d(call, copy, NULL, FORM_SYNC),
    (const CUDA_MEMCPY3D_PEER *, copy))
STREAMED(cuMemcpy3DPeerAsync, , 4000, _ptsz, 7000, on_driver_peer_copy_3d(call, copy, stream, FORM_ASYNC),
    (const CUDA_MEMCPY3D_PEER *, copy), STREAM)
STREAMED(cuMemcpyBatchAsync, , 12080, _ptsz, 12080, ON_BATCH,
    BATCH, (size_t *, failed_index), STREAM)
STREAMED(cuMemcpyBatchAsync, _v2, 13000, _ptsz, 13000, ON_BATCH,
    BATCH, STREAM)
STREAMED(cuMemcpy3DBatchAsync, , 12080, _ptsz, 12080, on_driver_copy_batch_3d(call, copies, count, stream),
    BATCH_3D, (size_t *, failed_index), (unsigned long long, flags), STREAM)
STREAMED(cuMemcpy3DBatchAsync, _v2, 13000, _ptsz, 13000, on_driver_copy_batch_3d(call, copies, count, stream),
    BATCH_3D, (unsigned long long, flags), STREAM)
MEMSETS(8, unsigned char)
MEMSETS(16, unsigned short)
MEMSETS(32, unsigned)

DRIVER(cuMemAlloc, _v2, 3020, on_allocate(call, address, size, MEMORY_DEVICE), (CUdeviceptr *, address), (size_t, size))
DRIVER(cuMemAllocPitch, _v2, 3020, on_allocate_pitched(call, address, pitch, height),
    (CUdeviceptr *, address), (size_t *, pitch), (size_t, width), (size_t, height), (unsigned, element_size))
DRIVER(cuMemAllocManaged, , 6000, on_allocate(call, address, size, MEMORY_MANAGED),
    (CUdeviceptr *, address), (size_t, size), (unsigned, flags))
DRIVER(cuMemAllocHost, _v2, 3020, on_allocate(call, address, size, MEMORY_PINNED), (void **, address), (size_t, size))
DRIVER(cuMemHostAlloc, , 2020, on_allocate(call, address, size, MEMORY_PINNED),
    (void **, address), (size_t, size), (unsigned, flags))
DRIVER(cuMemHostRegister, _v2, 6050, on_register_host(call, AT(address), size, flags),
    (void *, address), (size_t, size), (unsigned, flags))
STREAMED(cuMemAllocAsync, , 11020, _ptsz, 11020, on_allocate_on_stream(call, address, size, stream),
    (CUdeviceptr *, address), (size_t, size), STREAM)
STREAMED(cuMemAllocFromPoolAsync, , 11020, _ptsz, 11020, on_allocate_on_stream(call, address, size, stream),
    (CUdeviceptr *, address), (size_t, size), (CUmemoryPool, pool), STREAM)
DRIVER(cuMemMap, , 10020, on_map(call, address, size, handle), (CUdeviceptr, address), (size_t, size),
    (size_t, offset), (CUmemGenericAllocationHandle, handle), (unsigned long long, flags))
DRIVER(cuMemRelease, , 10020, on_handle_release(call, handle), (CUmemGenericAllocationHandle, handle))
DRIVER(cuMemUnmap, , 10020, on_unmap(call, address, size), (CUdeviceptr, address), (size_t, size))
DRIVER(cuIpcGetMemHandle, , 4010, on_share(call, address), (CUipcMemHandle *, handle), (CUdeviceptr, address))
DRIVER(cuMemFree, _v2, 3020, on_free(call, address), (CUdeviceptr, address))
DRIVER(cuMemFreeHost, , 2000, on_free(call, AT(address)), (void *, address))
DRIVER(cuMemHostUnregister, , 4000, on_free(call, AT(address)), (void *, address))
STREAMED(cuMemFreeAsync, , 11020, _ptsz, 11020, on_free_on_stream(call, address, stream), (CUdeviceptr, address), STREAM)

STREAMED(cuEventRecord, , 2000, _ptsz, 7000, on_event_record(call, event, stream, false), EVENT, STREAM)
STREAMED(cuEventRecordWithFlags, , 11010, _ptsz, 11010,
    on_event_record(call, event, stream, flags & CU_EVENT_RECORD_EXTERNAL), EVENT, STREAM, (unsigned, flags))
STREAMED(cuStreamWaitEvent, , 3020, _ptsz, 7000, on_stream_wait_event(call, stream, event), STREAM, EVENT, (unsigned, flags))
DRIVER(cuCtxRecordEvent, , 12050, on_context_record_event(call, context, event), (CUcontext, context), EVENT)
DRIVER(cuCtxWaitEvent, , 12050, on_context_wait_event(call, context, event), (CUcontext, context), EVENT)
DRIVER(cuEventSynchronize, , 2000, on_host_wait_event(call, event, ORDERED), EVENT)
DRIVER(cuEventQuery, , 2000, on_host_wait_event(call, event, ORDERED_BY_LUCK), EVENT)
DRIVER(cuEventElapsedTime, , 2000, on_elapsed_time(call, start, end), (float *, time), (CUevent, start), (CUevent, end))
DRIVER(cuEventElapsedTime, _v2, 12080, on_elapsed_time(call, start, end), (float *, time), (CUevent, start), (CUevent, end))
DRIVER(cuEventDestroy, _v2, 4000, on_event_destroy(call, event), EVENT)
DRIVER(cuIpcOpenEventHandle, , 4010, on_event_import(call, event), (CUevent *, event), (CUipcEventHandle, handle))
STREAMED(cuStreamWaitValue32, _v2, 11070, _ptsz, 11070, on_stream_wait_value(call, stream),
    STREAM, (CUdeviceptr, address), (cuuint32_t, value), (unsigned, flags))
STREAMED(cuStreamWaitValue64, _v2, 11070, _ptsz, 11070, on_stream_wait_value(call, stream),
    STREAM, (CUdeviceptr, address), (cuuint64_t, value), (unsigned, flags))
STREAMED(cuStreamWriteValue32, _v2, 11070, _ptsz, 11070, on_stream_action(call, stream),
    STREAM, (CUdeviceptr, address), (cuuint32_t, value), (unsigned, flags))
STREAMED(cuStreamWriteValue64, _v2, 11070, _ptsz, 11070, on_stream_action(call, stream),
    STREAM, (CUdeviceptr, address), (cuuint64_t, value), (unsigned, flags))
STREAMED(cuStreamBatchMemOp, _v2, 11070, _ptsz, 11070, on_memory_operations(call, stream, operations, count),
    STREAM, (unsigned, count), (CUstreamBatchMemOpParams *, operations), (unsigned, flags))
STREAMED(cuStreamSynchronize, , 2000, _ptsz, 7000, on_host_wait_stream(call, stream, ORDERED), STREAM)
STREAMED(cuStreamQuery, , 2000, _ptsz, 7000, on_host_wait_stream(call, stream, ORDERED_BY_LUCK), STREAM)
DRIVER(cuStreamDestroy, _v2, 4000, on_stream_destroy(call, stream), STREAM)
DRIVER(cuCtxSynchronize, , 2000, on_host_wait_context(call, NULL))
DRIVER(cuCtxSynchronize, _v2, 13000, on_host_wait_context(call, context), (CUcontext, context))

#define GRAPH (CUgraph, graph)
#define EXECUTABLE (CUgraphExec, executable)
#define NODE (CUgraphNode, node)
#define MEMBER_OF(pointer, member) ((pointer) != NULL ? &(pointer)->member : NULL)
#define ON_NODE_EDIT on_node_edit(call, node)
#define ON_EXECUTABLE_EDIT on_executable_edit(call, executable)

STREAMED(cuStreamBeginCapture, _v2, 10010, _ptsz, 10010, on_begin_capture(call, stream), STREAM, (CUstreamCaptureMode, mode))
STREAMED(cuStreamEndCapture, , 10000, _ptsz, 10000, on_end_capture(call, stream), STREAM, (CUgraph *, graph))
DRIVER(cuGraphDestroy, , 10000, on_graph_destroy(call, graph), GRAPH)
DRIVER(cuGraphInstantiateWithFlags, , 11040, on_instantiate(call, executable, graph, flags, (struct blamed_nodes){0}),
    (CUgraphExec *, executable), GRAPH, (unsigned long long, flags))
STREAMED(cuGraphInstantiateWithParams, , 12000, _ptsz, 12000,
    on_instantiate(call, executable, graph, asked != NULL ? asked->flags : 0, (struct blamed_nodes){.node = MEMBER_OF(asked, hErrNode_out)}),
    (CUgraphExec *, executable), GRAPH, (CUDA_GRAPH_INSTANTIATE_PARAMS *, asked))
DRIVER(cuGraphExecUpdate, , 10020, on_executable_update(call, executable, graph, (struct blamed_nodes){.node = node}),
    EXECUTABLE, GRAPH, (CUgraphNode *, node), (CUgraphExecUpdateResult *, result))
DRIVER(cuGraphExecUpdate, _v2, 12000,
    on_executable_update(call, executable, graph, (struct blamed_nodes){MEMBER_OF(info, errorNode), MEMBER_OF(info, errorFromNode)}),
    EXECUTABLE, GRAPH, (CUgraphExecUpdateResultInfo *, info))
DRIVER(cuGraphExecDestroy, , 10000, on_executable_destroy(call, executable), EXECUTABLE)

/* Added nodes and changed edges need no wrapper: the graph is read when it is instantiated. */
DRIVER(cuGraphDestroyNode, , 10000, ON_NODE_EDIT, NODE)
DRIVER(cuGraphNodeSetParams, , 12020, ON_NODE_EDIT, NODE, (CUgraphNodeParams *, values))
DRIVER(cuGraphKernelNodeSetParams, , 10000, ON_NODE_EDIT, NODE, (const CUDA_KERNEL_NODE_PARAMS_v1 *, values))
DRIVER(cuGraphKernelNodeSetParams, _v2, 12000, ON_NODE_EDIT, NODE, (const CUDA_KERNEL_NODE_PARAMS_v2 *, values))
DRIVER(cuGraphMemcpyNodeSetParams, , 10000, ON_NODE_EDIT, NODE, (const CUDA_MEMCPY3D *, values))
DRIVER(cuGraphMemsetNodeSetParams, , 10000, ON_NODE_EDIT, NODE, (const CUDA_MEMSET_NODE_PARAMS *, values))
DRIVER(cuGraphNodeSetEnabled, , 11060, ON_EXECUTABLE_EDIT, EXECUTABLE, NODE, (unsigned, is_enabled))
DRIVER(cuGraphExecNodeSetParams, , 12020, ON_EXECUTABLE_EDIT, EXECUTABLE, NODE, (CUgraphNodeParams *, values))
DRIVER(cuGraphExecKernelNodeSetParams, , 10010, ON_EXECUTABLE_EDIT, EXECUTABLE, NODE, (const CUDA_KERNEL_NODE_PARAMS_v1 *, values))
DRIVER(cuGraphExecKernelNodeSetParams, _v2, 12000, ON_EXECUTABLE_EDIT, EXECUTABLE, NODE, (const CUDA_KERNEL_NODE_PARAMS_v2 *, values))
DRIVER(cuGraphExecMemcpyNodeSetParams, , 10020, ON_EXECUTABLE_EDIT, EXECUTABLE, NODE, (const CUDA_MEMCPY3D *, values), (CUcontext, context))
DRIVER(cuGraphExecMemsetNodeSetParams, , 10020, ON_EXECUTABLE_EDIT, EXECUTABLE, NODE, (const CUDA_MEMSET_NODE_PARAMS *, values),
    (CUcontext, context))
DRIVER(cuGraphExecChildGraphNodeSetParams, , 11010, ON_EXECUTABLE_EDIT, EXECUTABLE, NODE, GRAPH)
// clang-format on

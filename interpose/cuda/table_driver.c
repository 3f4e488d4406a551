/* The wrapped functions of the CUDA driver, but for table_graphs.c and proc_address.c. */
#include "interpose/call/handles.h"
#include "interpose/cuda/allocations.h"
#include "interpose/cuda/driver_copies.h"
#include "interpose/cuda/driver_rows.h"
#include "interpose/cuda/host_functions.h"
#include "interpose/cuda/opaque_calls.h"
#include "interpose/cuda/syncs.h"
#include "interpose/graphs/executables.h"
#include "interpose/kernels/cubins.h"
#include "interpose/kernels/kernel.h"
#include "interpose/kernels/launches.h"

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
    on_stream_write_value(call, stream);
}

// clang-format off
#define LAUNCH (CUfunction, kernel), (unsigned, grid_x), (unsigned, grid_y), (unsigned, grid_z), \
    (unsigned, block_x), (unsigned, block_y), (unsigned, block_z), (unsigned, shared_bytes), STREAM, \
    (void **, arguments)
#define ON_BATCH on_copy_batch(call, targets, sources, sizes, count, \
    (struct batch_attributes){attributes, attribute_indices, attribute_count}, stream)
#define ON_LAUNCH(extra) on_driver_launch(call, &(CUlaunchConfig){grid_x, grid_y, grid_z, \
    block_x, block_y, block_z, .hStream = stream}, kernel, arguments, extra)
#define ON_COPY(stream, form) on_copy(call, AT(target), AT(source), size, stream, form)
#define COPY(target_type, source_type) (target_type, target), (source_type, source), (size_t, size)
#define ON_COPY_TO_ARRAY(stream, form) on_copy(call, 0, AT(source), size, stream, form)
#define ON_COPY_FROM_ARRAY(stream, form) on_copy(call, AT(target), 0, size, stream, form)
#define TO_ARRAY(source_type) (CUarray, array), (size_t, offset), (source_type, source), (size_t, size)
#define FROM_ARRAY(target_type) (target_type, target), (CUarray, array), (size_t, offset), (size_t, size)
#define PEER_COPY (CUdeviceptr, target), (CUcontext, target_context), (CUdeviceptr, source), \
    (CUcontext, source_context), (size_t, size)
#define BATCH (CUdeviceptr *, targets), (CUdeviceptr *, sources), (size_t *, sizes), (size_t, count), \
    (CUmemcpyAttributes *, attributes), (size_t *, attribute_indices), (size_t, attribute_count)
#define BATCH_3D (size_t, count), (CUDA_MEMCPY3D_BATCH_OP *, copies)

#define WORD_BATCH STREAM, (unsigned, count), (CUstreamBatchMemOpParams *, operations), (unsigned, flags)
#define SEMAPHORES(act) (const CUexternalSemaphore *, semaphores), \
    (const CUDA_EXTERNAL_SEMAPHORE_##act##_PARAMS *, values), (unsigned, count), STREAM

#define WORD_OPERATIONS(bits, tag, abi) \
    STREAMED(cuStreamWaitValue##bits, tag, abi, _ptsz, abi, on_stream_wait_value(call, stream), \
        STREAM, (CUdeviceptr, address), (cuuint##bits##_t, value), (unsigned, flags)) \
    STREAMED(cuStreamWriteValue##bits, tag, abi, _ptsz, abi, on_stream_write_value(call, stream), \
        STREAM, (CUdeviceptr, address), (cuuint##bits##_t, value), (unsigned, flags))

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
STREAMED(cuLaunchKernelEx, , 11060, _ptsz, 11060, on_driver_launch(call, config, kernel, arguments, extra),
    (const CUlaunchConfig *, config), (CUfunction, kernel), (void **, arguments), (void **, extra))
DRIVER(cuLaunch, , 2000, on_opaque_call(call, NULL, SEEN_LAUNCHES), (CUfunction, kernel))
DRIVER(cuLaunchGrid, , 2000, on_opaque_call(call, NULL, SEEN_LAUNCHES), (CUfunction, kernel), (int, width), (int, height))
DRIVER(cuLaunchGridAsync, , 2000, on_opaque_call(call, stream, SEEN_LAUNCHES),
    (CUfunction, kernel), (int, width), (int, height), STREAM)
DRIVER(cuLaunchCooperativeKernelMultiDevice, , 9000,
    on_opaque_call(call, launches != NULL && count > 0 ? launches->hStream : NULL, SEEN_LAUNCHES),
    (CUDA_LAUNCH_PARAMS *, launches), (unsigned, count), (unsigned, flags))
STREAMED(cuMemBatchDecompressAsync, , 12060, _ptsz, 12060, on_opaque_call(call, stream, SEEN_COPIES),
    (CUmemDecompressParams *, parts), (size_t, count), (unsigned, flags), (size_t *, failed_index), STREAM)
STREAMED(cuGraphLaunch, , 10000, _ptsz, 10000, on_graph_launch(call, graph, stream), (CUgraphExec, graph), STREAM)
STREAMED(cuLaunchHostFunc, , 10000, _ptsz, 10000, on_host_function(call, stream, &function, &data),
    STREAM, (CUhostFn, function), (void *, data))
STREAMED(cuLaunchHostFunc, _v2, 13010, _ptsz, 13010, on_host_function(call, stream, &function, &data),
    STREAM, (CUhostFn, function), (void *, data), (unsigned, sync_mode))
STREAMED(cuStreamAddCallback, , 5000, _ptsz, 7000,
    function = (__typeof__(function))on_stream_callback(call, stream, (any_function)function, &data),
    STREAM, (CUstreamCallback, function), (void *, data), (unsigned, flags))
DRIVER(cuDevicePrimaryCtxReset, , 7000, on_context_end(NULL), (CUdevice, device))
DRIVER(cuDevicePrimaryCtxReset, _v2, 11000, on_context_end(NULL), (CUdevice, device))
DRIVER(cuCtxDestroy, _v2, 4000, on_context_end(context), (CUcontext, context))
DRIVER(cuModuleLoad, , 2000, on_module_load(call, module, path), (CUmodule *, module), (const char *, path))
DRIVER(cuModuleLoadData, , 2000, on_module_load_data(call, module, image), (CUmodule *, module), (const void *, image))
DRIVER(cuModuleUnload, , 2000, on_module_unload(module), (CUmodule, module))
DRIVER(cuLibraryUnload, , 12000, kernels_forget_handles(), (CUlibrary, library))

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
STREAMED(cuMemcpyWithAttributesAsync, , 13020, _ptsz, 13020,
    on_copy_batch(call, &target, &source, &size, 1, (struct batch_attributes){attributes, &(size_t){0}, 1}, stream),
    COPY(CUdeviceptr, CUdeviceptr), (CUmemcpyAttributes *, attributes), STREAM)
STREAMED(cuMemcpy3DWithAttributesAsync, , 13020, _ptsz, 13020, on_driver_copy_batch_3d(call, copy, 1, stream),
    (CUDA_MEMCPY3D_BATCH_OP *, copy), (unsigned long long, flags), STREAM)
STREAMED(cuMemcpyHtoA, _v2, 3020, _ptds, 7000, ON_COPY_TO_ARRAY(NULL, FORM_SYNC), TO_ARRAY(const void *))
STREAMED(cuMemcpyDtoA, _v2, 3020, _ptds, 7000, ON_COPY_TO_ARRAY(NULL, FORM_SYNC), TO_ARRAY(CUdeviceptr))
STREAMED(cuMemcpyAtoH, _v2, 3020, _ptds, 7000, ON_COPY_FROM_ARRAY(NULL, FORM_SYNC), FROM_ARRAY(void *))
STREAMED(cuMemcpyAtoD, _v2, 3020, _ptds, 7000, ON_COPY_FROM_ARRAY(NULL, FORM_SYNC), FROM_ARRAY(CUdeviceptr))
STREAMED(cuMemcpyAtoA, _v2, 3020, _ptds, 7000, on_copy(call, 0, 0, size, NULL, FORM_SYNC),
    (CUarray, target), (size_t, target_offset), (CUarray, source), (size_t, source_offset), (size_t, size))
STREAMED(cuMemcpyHtoAAsync, _v2, 3020, _ptsz, 7000, ON_COPY_TO_ARRAY(stream, FORM_ASYNC), TO_ARRAY(const void *), STREAM)
STREAMED(cuMemcpyAtoHAsync, _v2, 3020, _ptsz, 7000, ON_COPY_FROM_ARRAY(stream, FORM_ASYNC), FROM_ARRAY(void *), STREAM)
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
DRIVER(cuMemRelease, , 10020, on_memory_use(USE_BACKING_RELEASED, handle, 0), (CUmemGenericAllocationHandle, handle))
DRIVER(cuMemUnmap, , 10020, on_unmap(call, address, size), (CUdeviceptr, address), (size_t, size))
DRIVER(cuIpcGetMemHandle, , 4010, on_memory_use(USE_SHARED, address, 1), (CUipcMemHandle *, handle), (CUdeviceptr, address))
DRIVER(cuMemExportToShareableHandle, , 10020, on_memory_use(USE_BACKING_SHARED, handle, 0), (void *, exported),
    (CUmemGenericAllocationHandle, handle), (CUmemAllocationHandleType, type), (unsigned long long, flags))
/* Network cards and storage are given memory by these two. SYNC_MEMOPS is all that can be set. */
DRIVER(cuPointerSetAttribute, , 6000, on_memory_use(USE_SHARED, address, 1),
    (const void *, value), (CUpointer_attribute, attribute), (CUdeviceptr, address))
DRIVER(cuMemGetHandleForAddressRange, , 11070, on_memory_use(USE_SHARED, address, size), (void *, exported),
    (CUdeviceptr, address), (size_t, size), (CUmemRangeHandleType, type), (unsigned long long, flags))
DRIVER(cuMemFree, _v2, 3020, on_free(call, address), (CUdeviceptr, address))
DRIVER(cuMemFreeHost, , 2000, on_free(call, AT(address)), (void *, address))
DRIVER(cuMemHostUnregister, , 4000, on_free(call, AT(address)), (void *, address))
STREAMED(cuMemFreeAsync, , 11020, _ptsz, 11020, on_free_on_stream(call, address, stream), (CUdeviceptr, address), STREAM)

STREAMED(cuEventRecord, , 2000, _ptsz, 7000, on_event_record(call, event, stream, false), EVENT, STREAM)
STREAMED(cuEventRecordWithFlags, , 11010, _ptsz, 11010,
    on_event_record(call, event, stream, flags & CU_EVENT_RECORD_EXTERNAL), EVENT, STREAM, (unsigned, flags))
STREAMED(cuStreamWaitEvent, , 3020, _ptsz, 7000, on_stream_wait_event(call, stream, event), STREAM, EVENT, (unsigned, flags))
DRIVER(cuCtxRecordEvent, , 12050, on_context_event(call, SYNC_RECORD, context, event), (CUcontext, context), EVENT)
DRIVER(cuCtxWaitEvent, , 12050, on_context_event(call, SYNC_WAIT, context, event), (CUcontext, context), EVENT)
DRIVER(cuGreenCtxRecordEvent, , 12040, on_context_event(call, SYNC_RECORD, handle_of_green_context(green), event),
    (CUgreenCtx, green), EVENT)
DRIVER(cuGreenCtxWaitEvent, , 12040, on_context_event(call, SYNC_WAIT, handle_of_green_context(green), event),
    (CUgreenCtx, green), EVENT)
DRIVER(cuEventSynchronize, , 2000, on_host_wait_event(call, event, WAITER_SYNCHRONISES), EVENT)
DRIVER(cuEventQuery, , 2000, on_host_wait_event(call, event, WAITER_QUERIES), EVENT)
DRIVER(cuEventElapsedTime, , 2000, on_elapsed_time(call, start, end), (float *, time), (CUevent, start), (CUevent, end))
DRIVER(cuEventElapsedTime, _v2, 12080, on_elapsed_time(call, start, end), (float *, time), (CUevent, start), (CUevent, end))
DRIVER(cuEventDestroy, _v2, 4000, on_event_destroy(call, event), EVENT)
DRIVER(cuIpcOpenEventHandle, , 4010, on_event_import(call, event), (CUevent *, event), (CUipcEventHandle, handle))
DRIVER(cuIpcGetEventHandle, , 4010, on_event_import(call, &event), (CUipcEventHandle *, handle), EVENT)
WORD_OPERATIONS(32, , 8000)
WORD_OPERATIONS(64, , 9000)
WORD_OPERATIONS(32, _v2, 11070)
WORD_OPERATIONS(64, _v2, 11070)
STREAMED(cuStreamBatchMemOp, , 8000, _ptsz, 8000, on_memory_operations(call, stream, operations, count), WORD_BATCH)
STREAMED(cuStreamBatchMemOp, _v2, 11070, _ptsz, 11070, on_memory_operations(call, stream, operations, count), WORD_BATCH)
STREAMED(cuWaitExternalSemaphoresAsync, , 10000, _ptsz, 10000, on_stream_wait_value(call, stream), SEMAPHORES(WAIT))
STREAMED(cuSignalExternalSemaphoresAsync, , 10000, _ptsz, 10000, on_stream_action(call, stream), SEMAPHORES(SIGNAL))
STREAMED(cuMemPrefetchAsync, , 8000, _ptsz, 8000, on_stream_action(call, stream),
    (CUdeviceptr, address), (size_t, size), (CUdevice, device), STREAM)
STREAMED(cuMemPrefetchAsync, _v2, 12020, _ptsz, 12020, on_stream_action(call, stream),
    (CUdeviceptr, address), (size_t, size), (CUmemLocation, location), (unsigned, flags), STREAM)
STREAMED(cuStreamAttachMemAsync, , 6000, _ptsz, 7000, on_stream_action(call, stream),
    STREAM, (CUdeviceptr, address), (size_t, size), (unsigned, flags))
STREAMED(cuStreamSynchronize, , 2000, _ptsz, 7000, on_host_wait_stream(call, stream, WAITER_SYNCHRONISES), STREAM)
STREAMED(cuStreamQuery, , 2000, _ptsz, 7000, on_host_wait_stream(call, stream, WAITER_QUERIES), STREAM)
DRIVER(cuStreamDestroy, _v2, 4000, on_stream_destroy(call, stream), STREAM)
DRIVER(cuCtxSynchronize, , 2000, on_host_wait_context(call, NULL))
DRIVER(cuCtxSynchronize, _v2, 13000, on_host_wait_context(call, context), (CUcontext, context))
// clang-format on

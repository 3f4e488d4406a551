/*
 * How the runtime and the libraries reach the driver: as NVIDIA's do, through dlopen, dlsym and
 * cuGetProcAddress, so that a tool sees the same calls.
 */
#ifndef SIM_CLIENT_CLIENT_H
#define SIM_CLIENT_CLIENT_H

#include "sim/shared/abi.h"
#include "sim/shared/support.h"

#if CUDA_VERSION >= 13000
#define BATCH_FUNCTIONS(X) X(cuMemcpyBatchAsync, 13000) X(cuMemcpy3DBatchAsync, 13000)
#else
#define BATCH_FUNCTIONS(X) X(cuMemcpyBatchAsync, 12080) X(cuMemcpy3DBatchAsync, 12080)
#endif

/* Base name, and the version that selects its ABI. */
// clang-format off
#define DRIVER_FUNCTIONS(X) \
    BATCH_FUNCTIONS(X) \
    X(cuGetProcAddress, 12000) \
    X(cuInit, 2000) \
    X(cuDriverGetVersion, 2020) \
    X(cuDeviceGetCount, 2000) \
    X(cuDeviceGetName, 2000) \
    X(cuDeviceGetUuid, 11040) \
    X(cuDeviceGetPCIBusId, 4010) \
    X(cuDeviceGetAttribute, 2000) \
    X(cuDeviceTotalMem, 3020) \
    X(cuDeviceCanAccessPeer, 4000) \
    X(cuDevicePrimaryCtxRetain, 7000) \
    X(cuDevicePrimaryCtxReset, 11000) \
    X(cuDevicePrimaryCtxSetFlags, 11000) \
    X(cuDevicePrimaryCtxGetState, 7000) \
    X(cuCtxGetCurrent, 4000) \
    X(cuCtxSetCurrent, 4000) \
    X(cuCtxPushCurrent, 4000) \
    X(cuCtxPopCurrent, 4000) \
    X(cuCtxGetDevice, 2000) \
    X(cuCtxSynchronize, 2000) \
    X(cuCtxGetStreamPriorityRange, 5050) \
    X(cuCtxEnablePeerAccess, 4000) \
    X(cuCtxDisablePeerAccess, 4000) \
    X(cuMemAlloc, 3020) \
    X(cuMemAllocPitch, 3020) \
    X(cuMemAllocManaged, 6000) \
    X(cuMemAllocAsync, 11020) \
    X(cuMemAllocFromPoolAsync, 11020) \
    X(cuDeviceGetDefaultMemPool, 11020) \
    X(cuMemPoolSetAttribute, 11020) \
    X(cuMemPoolGetAttribute, 11020) \
    X(cuMemPoolSetAccess, 11020) \
    X(cuMemPoolTrimTo, 11020) \
    X(cuMemFree, 3020) \
    X(cuMemFreeAsync, 11020) \
    X(cuMemHostAlloc, 2020) \
    X(cuMemFreeHost, 2000) \
    X(cuMemHostRegister, 6050) \
    X(cuMemHostUnregister, 4000) \
    X(cuMemHostGetDevicePointer, 3020) \
    X(cuMemGetInfo, 3020) \
    X(cuPointerGetAttributes, 7000) \
    X(cuMemcpy, 4000) \
    X(cuMemcpyAsync, 4000) \
    X(cuMemcpyHtoD, 3020) \
    X(cuMemcpyHtoDAsync, 3020) \
    X(cuMemcpyDtoH, 3020) \
    X(cuMemcpyDtoHAsync, 3020) \
    X(cuMemcpyDtoD, 3020) \
    X(cuMemcpyDtoDAsync, 3020) \
    X(cuMemcpyPeer, 4000) \
    X(cuMemcpyPeerAsync, 4000) \
    X(cuMemcpy2DUnaligned, 3020) \
    X(cuMemcpy2DAsync, 3020) \
    X(cuMemcpy3D, 3020) \
    X(cuMemcpy3DAsync, 3020) \
    X(cuMemcpy3DPeer, 4000) \
    X(cuMemcpy3DPeerAsync, 4000) \
    X(cuMemsetD8, 3020) \
    X(cuMemsetD8Async, 3020) \
    X(cuMemsetD2D8, 3020) \
    X(cuMemsetD2D8Async, 3020) \
    X(cuStreamCreateWithPriority, 5050) \
    X(cuStreamDestroy, 4000) \
    X(cuStreamSynchronize, 2000) \
    X(cuStreamQuery, 2000) \
    X(cuStreamWaitEvent, 3020) \
    X(cuStreamGetFlags, 5050) \
    X(cuStreamGetPriority, 5050) \
    X(cuStreamGetId, 12000) \
    X(cuStreamGetCtx, 9020) \
    X(cuStreamGetDevice, 12080) \
    X(cuStreamAddCallback, 5000) \
    X(cuLaunchHostFunc, 10000) \
    X(cuEventCreate, 2000) \
    X(cuEventDestroy, 4000) \
    X(cuEventRecord, 2000) \
    X(cuEventRecordWithFlags, 11010) \
    X(cuEventQuery, 2000) \
    X(cuEventSynchronize, 2000) \
    X(cuEventElapsedTime, 2000) \
    X(cuStreamBeginCapture, 10010) \
    X(cuStreamEndCapture, 10000) \
    X(cuStreamIsCapturing, 10000) \
    X(cuStreamGetCaptureInfo, 11030) \
    X(cuStreamUpdateCaptureDependencies, 11030) \
    X(cuThreadExchangeStreamCaptureMode, 10010) \
    X(cuGraphInstantiateWithFlags, 11040) \
    X(cuGraphLaunch, 10000) \
    X(cuGraphGetNodes, 10000) \
    X(cuGraphCreate, 10000) \
    X(cuGraphClone, 10000) \
    X(cuGraphAddKernelNode, 12000) \
    X(cuGraphAddEventRecordNode, 11010) \
    X(cuGraphAddDependencies, 10000) \
    X(cuGraphKernelNodeSetParams, 12000) \
    X(cuGraphExecKernelNodeSetParams, 12000) \
    X(cuGraphExecUpdate, 12000) \
    X(cuGraphNodeSetEnabled, 11060) \
    X(cuGraphNodeGetType, 10000) \
    X(cuGraphDestroyNode, 10000) \
    X(cuGraphDestroy, 10000) \
    X(cuGraphExecDestroy, 10000) \
    X(cuLibraryLoadData, 12000) \
    X(cuLibraryUnload, 12000) \
    X(cuLibraryGetKernel, 12000) \
    X(cuLibraryGetGlobal, 12000) \
    X(cuKernelGetFunction, 12000) \
    X(cuFuncGetAttribute, 2020) \
    X(cuFuncSetAttribute, 9000) \
    X(cuFuncGetName, 12030) \
    X(cuFuncGetParamInfo, 12040) \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, 7000) \
    X(cuLaunchKernel, 4000) \
    X(cuLaunchKernelEx, 11060) \
    X(cuLaunchCooperativeKernel, 9000)
// clang-format on

struct driver_table {
#define DECLARE_MEMBER(name, version) PFN_##name##_v##version name;
    DRIVER_FUNCTIONS(DECLARE_MEMBER)
#undef DECLARE_MEMBER
};

/*
 * The driver's functions, in their per-thread-stream forms inside such a call. One that the
 * driver lacks returns cudaErrorCallRequiresNewerDriver.
 */
const struct driver_table *driver(void);

/* Calls cuInit. */
CUresult client_start(void);
/* The device's primary context, made active if it is not. */
CUresult client_primary_context(int device, CUcontext *context);
/* Makes that context current, and the one to return to after a reset. */
CUresult client_select_device(int device);
/* The thread's device. This makes no context. */
CUresult client_device(int *device);
/* Starts the driver, and gives the thread a context if it has none. */
CUresult client_bind_context(void);

#endif

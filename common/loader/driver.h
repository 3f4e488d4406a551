/* The driver functions that the guard itself calls. They bypass its wrappers. */
#ifndef GUARD_DRIVER_H
#define GUARD_DRIVER_H

#include <cuda.h>

#include "common/base/support.h"

/* Every CUDA 12 driver has these. */
#define REQUIRED_DRIVER_FUNCTIONS(ROW) \
    ROW(cuCtxGetCurrent)               \
    ROW(cuCtxGetDevice)                \
    ROW(cuCtxGetId)                    \
    ROW(cuCtxPopCurrent_v2)            \
    ROW(cuCtxPushCurrent_v2)           \
    ROW(cuCtxSynchronize)              \
    ROW(cuDeviceGetAttribute)          \
    ROW(cuDeviceGetUuid_v2)            \
    ROW(cuDeviceTotalMem_v2)           \
    ROW(cuDriverGetVersion)            \
    ROW(cuLaunchKernel)                \
    ROW(cuMemHostGetDevicePointer_v2)  \
    ROW(cuMemHostRegister_v2)          \
    ROW(cuModuleGetFunction)           \
    ROW(cuModuleLoadData)              \
    ROW(cuFuncGetAttribute)            \
    ROW(cuFuncGetModule)               \
    ROW(cuPointerGetAttributes)        \
    ROW(cuStreamCreate)                \
    ROW(cuStreamGetCtx)                \
    ROW(cuStreamGetFlags)              \
    ROW(cuStreamGetId)                 \
    ROW(cuStreamIsCapturing)           \
    ROW(cuStreamQuery)                 \
    ROW(cuThreadExchangeStreamCaptureMode)

/* These are NULL with a driver older than CUDA 12.4, and cuStreamGetCtx_v2 before 12.5. */
#define OPTIONAL_DRIVER_FUNCTIONS(ROW) \
    ROW(cuCtxFromGreenCtx)             \
    ROW(cuFuncGetName)                 \
    ROW(cuFuncGetParamInfo)            \
    ROW(cuFuncLoad)                    \
    ROW(cuGraphAddDependencies_v2)     \
    ROW(cuGraphAddKernelNode_v2)       \
    ROW(cuGraphDestroyNode)            \
    ROW(cuGraphGetEdges_v2)            \
    ROW(cuGraphGetNodes)               \
    ROW(cuGraphNodeGetType)            \
    ROW(cuStreamGetCaptureInfo_v3)     \
    ROW(cuStreamGetCtx_v2)             \
    ROW(cuKernelGetName)               \
    ROW(cuKernelGetParamInfo)

/* NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a member's name. */
#define DRIVER_MEMBER(name) __typeof__(name) *name;

struct driver {
    REQUIRED_DRIVER_FUNCTIONS(DRIVER_MEMBER)
    OPTIONAL_DRIVER_FUNCTIONS(DRIVER_MEMBER)
};

extern struct driver driver;

/* True once the job has loaded a usable driver. The guard never loads or initialises one. */
bool driver_is_loaded(void);

/* Whether it has the functions for reading a capture and a graph. */
bool driver_can_follow_graphs(void);

/* To be called when a library has been closed, since that may have been the driver. */
void driver_forget(void);

/* Makes a context current for a moment. Returns whether driver_leave has to undo that. */
bool driver_enter(CUcontext context);
void driver_leave(bool entered);

#endif

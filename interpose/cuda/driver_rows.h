/* The macros for rows of driver functions, and the signatures that the build's headers may lack. */
#ifndef GUARD_DRIVER_ROWS_H
#define GUARD_DRIVER_ROWS_H

#include <cudaTypedefs.h>

#include "interpose/core/wrap.h"

/* CUDA 12's headers lack these. The tests compile the tables with 13's as well. */
#if CUDA_VERSION < 13000
typedef CUresult (*PFN_cuCtxSynchronize_v13000)(CUcontext);
typedef CUresult (*PFN_cuMemcpyBatchAsync_v13000)(CUdeviceptr *, CUdeviceptr *, size_t *, size_t,
                                                  CUmemcpyAttributes *, size_t *, size_t, CUstream);
typedef CUresult (*PFN_cuMemcpy3DBatchAsync_v13000)(size_t, CUDA_MEMCPY3D_BATCH_OP *,
                                                    unsigned long long, CUstream);
typedef PFN_cuMemcpyBatchAsync_v13000 PFN_cuMemcpyBatchAsync_v13000_ptsz;
typedef PFN_cuMemcpy3DBatchAsync_v13000 PFN_cuMemcpy3DBatchAsync_v13000_ptsz;
#endif

#if CUDA_VERSION < 13020
typedef CUresult (*PFN_cuLaunchHostFunc_v13010)(CUstream, CUhostFn, void *, unsigned);
typedef CUresult (*PFN_cuMemcpyWithAttributesAsync_v13020)(CUdeviceptr, CUdeviceptr, size_t,
                                                           CUmemcpyAttributes *, CUstream);
typedef CUresult (*PFN_cuMemcpy3DWithAttributesAsync_v13020)(CUDA_MEMCPY3D_BATCH_OP *,
                                                             unsigned long long, CUstream);
typedef PFN_cuLaunchHostFunc_v13010 PFN_cuLaunchHostFunc_v13010_ptsz;
typedef PFN_cuMemcpyWithAttributesAsync_v13020 PFN_cuMemcpyWithAttributesAsync_v13020_ptsz;
typedef PFN_cuMemcpy3DWithAttributesAsync_v13020 PFN_cuMemcpy3DWithAttributesAsync_v13020_ptsz;
#endif

/* The headers hide these old forms, but NVIDIA's runtimes still ask for them. */
typedef CUresult (*PFN_cuDevicePrimaryCtxReset_v7000)(CUdevice);
typedef CUresult (*PFN_cuStreamBeginCapture_v10000)(CUstream);
typedef CUresult (*PFN_cuGraphInstantiate_v10000)(CUgraphExec *, CUgraph, CUgraphNode *, char *,
                                                  size_t);
typedef PFN_cuStreamBeginCapture_v10000 PFN_cuStreamBeginCapture_v10000_ptsz;
typedef PFN_cuGraphInstantiate_v10000 PFN_cuGraphInstantiate_v11000;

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
// clang-format on

#endif

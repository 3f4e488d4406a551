#ifndef SIM_BLAS_HANDLE_H
#define SIM_BLAS_HANDLE_H

#include "sim/blas/gemm.h"

struct cublasContext {
    cudaStream_t stream;
    cublasPointerMode_t pointer_mode;
    cublasMath_t math_mode;
    CUdeviceptr workspace;
    size_t workspace_size; /* 0 for the default pool, of which the kernels need nothing */
};

#define REQUIRE_HANDLE(handle) \
    TRY((handle) != NULL ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_INITIALIZED)

#endif

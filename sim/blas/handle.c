/* A cuBLAS handle and its settings. */
#include "sim/blas/handle.h"

#include <stdlib.h>

enum {
    WORKSPACE_ALIGNMENT = 256
};

cublasStatus_t cublasCreate(cublasHandle_t *handle)
{
    REQUIRE(handle != NULL);
    if (client_bind_context() != CUDA_SUCCESS) {
        return CUBLAS_STATUS_NOT_INITIALIZED;
    }
    *handle = sim_allocate(sizeof **handle);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle)
{
    REQUIRE_HANDLE(handle);
    free(handle);
    /* Documented: releasing the handle's resources synchronises the device. */
    driver()->cuCtxSynchronize();
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetVersion(cublasHandle_t handle, int *version)
{
    (void)handle;
    REQUIRE(version != NULL);
    *version = CUBLAS_VERSION;
    return CUBLAS_STATUS_SUCCESS;
}

const char *cublasGetStatusName(cublasStatus_t status)
{
    const struct status_name *found = sim_find_status(status_names, (int)status);
    return found != NULL ? found->name : "unrecognized status";
}

const char *cublasGetStatusString(cublasStatus_t status)
{
    const struct status_name *found = sim_find_status(status_names, (int)status);
    return found != NULL ? found->words : "unrecognized status";
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream)
{
    REQUIRE_HANDLE(handle);
    handle->stream = stream;
    /* Documented: this goes back to the default pool, even for the same stream. */
    handle->workspace_size = 0;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetStream(cublasHandle_t handle, cudaStream_t *stream)
{
    REQUIRE_HANDLE(handle);
    REQUIRE(stream != NULL);
    *stream = handle->stream;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetPointerMode(cublasHandle_t handle, cublasPointerMode_t mode)
{
    REQUIRE_HANDLE(handle);
    REQUIRE(mode == CUBLAS_POINTER_MODE_HOST || mode == CUBLAS_POINTER_MODE_DEVICE);
    handle->pointer_mode = mode;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetPointerMode(cublasHandle_t handle, cublasPointerMode_t *mode)
{
    REQUIRE_HANDLE(handle);
    REQUIRE(mode != NULL);
    *mode = handle->pointer_mode;
    return CUBLAS_STATUS_SUCCESS;
}

/* A math mode permits less precision and never demands it, so it is only remembered. */
cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode)
{
    REQUIRE_HANDLE(handle);
    handle->math_mode = mode;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetMathMode(cublasHandle_t handle, cublasMath_t *mode)
{
    REQUIRE_HANDLE(handle);
    REQUIRE(mode != NULL);
    *mode = handle->math_mode;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace, size_t size)
{
    REQUIRE_HANDLE(handle);
    REQUIRE((uintptr_t)workspace % WORKSPACE_ALIGNMENT == 0);
    handle->workspace = (CUdeviceptr)workspace;
    handle->workspace_size = workspace != NULL ? size : 0;
    return CUBLAS_STATUS_SUCCESS;
}

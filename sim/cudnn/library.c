#include "sim/cudnn/library.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_MESSAGE = 64
};

static _Thread_local const char *unmet_requirement;

void note_error(const char *requirement)
{
    unmet_requirement = requirement;
}

cudnnStatus_t not_supported(const char *what)
{
    sim_say("cuDNN with %s is not implemented by the simulator", what);
    note_error("a feature of the simulator");
    return CUDNN_STATUS_NOT_SUPPORTED;
}

cudnnStatus_t numbered_not_supported(const char *kind, unsigned number)
{
    char what[MAX_MESSAGE];
    snprintf(what, sizeof what, "%s %u", kind, number);
    return not_supported(what);
}

/* Documented: reading the message clears it. */
void cudnnGetLastErrorString(char *message, size_t max_size)
{
    if (message != NULL && max_size > 0) {
        bool has_error = unmet_requirement != NULL;
        snprintf(message, max_size, "%s%s", has_error ? "expected: " : "",
                 has_error ? unmet_requirement : "");
        unmet_requirement = NULL;
    }
}

const char *cudnnGetErrorString(cudnnStatus_t status)
{
    const struct status_name *found = sim_find_status(status_names, (int)status);
    return found != NULL ? found->name : "CUDNN_UNKNOWN_STATUS";
}

size_t cudnnGetVersion(void)
{
    return CUDNN_VERSION;
}

size_t cudnnGetMaxDeviceVersion(void)
{
    return CUDNN_MAX_DEVICE_VERSION;
}

size_t cudnnGetCudartVersion(void)
{
    return CUDART_VERSION;
}

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle)
{
    REQUIRE(handle != NULL);
    REQUIRE_ELSE(CUDNN_STATUS_NOT_INITIALIZED, client_bind_context() == CUDA_SUCCESS);
    *handle = sim_allocate(sizeof **handle);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle)
{
    REQUIRE(handle != NULL);
    free(handle);
    /* Documented: releasing the handle's resources synchronises the device. */
    driver()->cuCtxSynchronize();
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream)
{
    REQUIRE(handle != NULL);
    handle->stream = stream;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetStream(cudnnHandle_t handle, cudaStream_t *stream)
{
    REQUIRE(handle != NULL && stream != NULL);
    *stream = handle->stream;
    return CUDNN_STATUS_SUCCESS;
}

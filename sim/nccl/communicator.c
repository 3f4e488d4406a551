/* A communicator's state, from creation to its end. */
#include "sim/nccl/communicator.h"

#include <stdlib.h>

static CUresult create_chain(ncclComm_t comm)
{
    TRY(driver()->cuCtxPushCurrent(comm->context));
    CUresult result = strong_stream_create(&comm->device_stream);
    if (result == CUDA_SUCCESS) {
        result = driver()->cuEventCreate(&comm->scratch_event, CU_EVENT_DISABLE_TIMING);
    }
    driver()->cuCtxPopCurrent(NULL);
    return result;
}

ncclResult_t comm_create(ncclComm_t parent, bool is_blocking, ncclComm_t *comm)
{
    struct ncclComm fresh = {.users = 1, .references = 1, .is_blocking = is_blocking};
    if (parent != NULL) {
        fresh.device = parent->device;
        fresh.context = parent->context;
    } else {
        TRY(from_cuda(client_bind_context()));
        TRY(from_cuda(client_device(&fresh.device)));
        TRY(from_cuda(driver()->cuCtxGetCurrent(&fresh.context)));
    }
    TRY(from_cuda(create_chain(&fresh)));
    *comm = sim_duplicate(&fresh, sizeof fresh);
    return ncclSuccess;
}

ncclResult_t comm_check(ncclComm_t comm)
{
    if (comm == NULL) {
        return fail(ncclInvalidArgument, "the communicator is NULL");
    }
    if (comm->is_busy) {
        return fail(ncclInvalidArgument, "the communicator's last call is still in progress");
    }
    return comm->error;
}

static void leave(ncclComm_t comm)
{
    if (comm->segment != NULL) {
        comm->segment->members[comm->rank].presence = RANK_LEFT;
    }
}

void comm_set_error(ncclComm_t comm, ncclResult_t error)
{
    ncclResult_t none = ncclSuccess;
    if (error != ncclSuccess && atomic_compare_exchange_strong(&comm->error, &none, error)) {
        leave(comm);
    }
}

void comm_release(ncclComm_t comm)
{
    if (--comm->references == 0) {
        leave(comm);
        if (comm->segment != NULL) {
            segment_unmap(comm->segment);
        }
        free(comm);
    }
}

void comm_stop_using(ncclComm_t comm)
{
    if (--comm->users > 0) {
        return;
    }
    strong_stream_destroy(&comm->device_stream);
    driver()->cuEventDestroy(comm->scratch_event);
    comm_release(comm);
}

static CUresult flush(ncclComm_t comm)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    TRY(driver()->cuThreadExchangeStreamCaptureMode(&mode));
    CUresult result = driver()->cuStreamSynchronize(comm->device_stream.live);
    driver()->cuThreadExchangeStreamCaptureMode(&mode);
    return result;
}

ncclResult_t comm_revoke(ncclComm_t comm)
{
    comm->is_revoked = true;
    return from_cuda(flush(comm));
}

ncclResult_t ncclCommRevoke(ncclComm_t comm, int flags)
{
    TRY(comm_check(comm));
    REQUIRE(flags == NCCL_REVOKE_DEFAULT);
    return comm_revoke(comm);
}

ncclResult_t ncclCommFinalize(ncclComm_t comm)
{
    TRY(comm_check(comm));
    REQUIRE(!comm->is_revoked);
    return from_cuda(flush(comm));
}

ncclResult_t ncclCommDestroy(ncclComm_t comm)
{
    if (comm == NULL) {
        return ncclSuccess;
    }
    REQUIRE(!comm->is_busy);
    ncclResult_t result = from_cuda(flush(comm));
    comm_stop_using(comm);
    return result;
}

ncclResult_t ncclCommAbort(ncclComm_t comm)
{
    if (comm == NULL) {
        return ncclSuccess;
    }
    comm->is_aborted = true;
    while (comm->is_busy) {
        sim_pause(0);
    }
    leave(comm);
    comm_stop_using(comm);
    return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *error)
{
    REQUIRE(comm != NULL && error != NULL);
    *error = comm->is_busy ? ncclInProgress : comm->error;
    return ncclSuccess;
}

ncclResult_t ncclCommCount(ncclComm_t comm, int *count)
{
    TRY(comm_check(comm));
    REQUIRE(count != NULL);
    *count = comm->rank_count;
    return ncclSuccess;
}

ncclResult_t ncclCommUserRank(ncclComm_t comm, int *rank)
{
    TRY(comm_check(comm));
    REQUIRE(rank != NULL);
    *rank = comm->rank;
    return ncclSuccess;
}

ncclResult_t ncclCommCuDevice(ncclComm_t comm, int *device)
{
    TRY(comm_check(comm));
    REQUIRE(device != NULL);
    *device = comm->device;
    return ncclSuccess;
}

/* Registering a buffer only makes it faster to send. */
ncclResult_t ncclCommRegister(ncclComm_t comm, void *buffer, size_t size, void **handle)
{
    TRY(comm_check(comm));
    REQUIRE(handle != NULL);
    *handle = size > 0 ? buffer : NULL;
    return ncclSuccess;
}

ncclResult_t ncclCommDeregister(ncclComm_t comm, void *handle)
{
    (void)handle;
    REQUIRE(comm != NULL);
    return ncclSuccess;
}

ncclResult_t ncclMemAlloc(void **pointer, size_t size)
{
    TRY(from_cuda(client_bind_context()));
    return from_cuda(driver()->cuMemAlloc((CUdeviceptr *)pointer, size));
}

ncclResult_t ncclMemFree(void *pointer)
{
    return from_cuda(driver()->cuMemFree((CUdeviceptr)pointer));
}

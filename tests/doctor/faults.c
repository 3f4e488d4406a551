/*
 * Preloaded before the simulator. FAULTY_CALL names a function, and FAULT says what it does:
 * "hang", "crash", "kill-parent", or return a number. A copy spoils its last byte with the number.
 */
#include <cuda.h>
#include <dlfcn.h>
#include <nccl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/support.h"

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static int fault_in(const char *function)
{
    const int decimal = 10;
    const char *call = getenv("FAULTY_CALL");
    const char *fault = getenv("FAULT");
    if (call == NULL || fault == NULL || strcmp(call, function) != 0) {
        return 0;
    }
    if (strcmp(fault, "crash") == 0) {
        raise(SIGSEGV);
    }
    if (strcmp(fault, "kill-parent") == 0) {
        kill(getppid(), SIGKILL);
    }
    int number = (int)strtol(fault, NULL, decimal);
    if (number != 0) {
        return number;
    }
    for (;;) {
        pause();
    }
}

EXPORTED CUresult cuInit(unsigned flags)
{
    int fault = fault_in(__func__);
    return fault != 0 ? (CUresult)fault : REAL(cuInit)(flags);
}

EXPORTED CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size)
{
    int fault = fault_in(__func__);
    return fault != 0 ? (CUresult)fault : REAL(cuMemAlloc_v2)(address, size);
}

EXPORTED CUresult cuMemcpyDtoH_v2(void *target, CUdeviceptr source, size_t size)
{
    CUresult result = REAL(cuMemcpyDtoH_v2)(target, source, size);
    ((uint8_t *)target)[size - 1] ^= (uint8_t)fault_in(__func__);
    return result;
}

EXPORTED ncclResult_t ncclCommInitRank(ncclComm_t *communicator, int size, ncclUniqueId id,
                                       int rank)
{
    int fault = fault_in(__func__);
    return fault != 0 ? (ncclResult_t)fault : REAL(ncclCommInitRank)(communicator, size, id, rank);
}

EXPORTED ncclResult_t ncclAllReduce(const void *source, void *target, size_t count,
                                    ncclDataType_t type, ncclRedOp_t operation,
                                    ncclComm_t communicator, cudaStream_t stream)
{
    int fault = fault_in(__func__);
    return fault != 0
               ? (ncclResult_t)fault
               : REAL(ncclAllReduce)(source, target, count, type, operation, communicator, stream);
}

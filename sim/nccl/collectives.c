/* The entry points for collectives, sends and receives. */
#include "sim/nccl/communicator.h"

#include <string.h>

static struct factor *find_factor(ncclComm_t comm, ncclRedOp_t reduction)
{
    size_t index = (size_t)reduction - ncclNumOps;
    return index < MAX_CUSTOM_REDUCTIONS && comm->factors[index].is_set ? &comm->factors[index]
                                                                        : NULL;
}

/* As in the real library, a rank on its own launches no kernel unless it has to multiply. */
static bool is_plain_copy(const struct operation *operation)
{
    return operation->comm->rank_count == 1 && operation->kind < SEND &&
           !operation->factor.is_set && operation->reduction != ncclAvg;
}

/* At once, even inside a group. */
static ncclResult_t copy(const struct operation *operation)
{
    if (operation->input == operation->output) {
        return ncclSuccess;
    }
    TRY(from_cuda(driver()->cuCtxPushCurrent(operation->comm->context)));
    CUresult result = driver()->cuMemcpyDtoDAsync(
        (CUdeviceptr)operation->output, (CUdeviceptr)operation->input,
        operation->count * element_size(operation->type), operation->stream);
    driver()->cuCtxPopCurrent(NULL);
    return from_cuda(result);
}

static ncclResult_t check_and_add(struct operation *operation)
{
    ncclComm_t comm = operation->comm;
    TRY(comm_check(comm));
    if (comm->is_revoked) {
        return fail(ncclInvalidUsage, "the communicator has been revoked");
    }
    REQUIRE(element_size(operation->type) > 0);
    REQUIRE(operation->root >= 0 && operation->root < comm->rank_count);
    if ((unsigned)operation->reduction >= ncclNumOps) {
        const struct factor *factor = find_factor(comm, operation->reduction);
        REQUIRE(factor != NULL && factor->type == operation->type);
        operation->factor = *factor;
    }
    if (operation->count == 0 && operation->kind < SEND) {
        return ncclSuccess;
    }
    REQUIRE(operation->count == 0 || operation->input != NULL || !operation_has_input(operation));
    REQUIRE(operation->count == 0 || operation->output != NULL || !operation_has_output(operation));
    return is_plain_copy(operation) ? copy(operation) : group_add_operation(operation);
}

static ncclResult_t submit(enum operation_kind kind, const void *input, void *output, size_t count,
                           ncclDataType_t type, ncclRedOp_t reduction, int root, ncclComm_t comm,
                           cudaStream_t stream)
{
    struct operation operation = {kind,      input, output, count,  type,
                                  reduction, root,  comm,   stream, {0}};
    return group_note(check_and_add(&operation));
}

ncclResult_t ncclAllReduce(const void *input, void *output, size_t count, ncclDataType_t type,
                           ncclRedOp_t reduction, ncclComm_t comm, cudaStream_t stream)
{
    return submit(ALL_REDUCE, input, output, count, type, reduction, 0, comm, stream);
}

ncclResult_t ncclReduce(const void *input, void *output, size_t count, ncclDataType_t type,
                        ncclRedOp_t reduction, int root, ncclComm_t comm, cudaStream_t stream)
{
    return submit(REDUCE, input, output, count, type, reduction, root, comm, stream);
}

ncclResult_t ncclReduceScatter(const void *input, void *output, size_t count, ncclDataType_t type,
                               ncclRedOp_t reduction, ncclComm_t comm, cudaStream_t stream)
{
    return submit(REDUCE_SCATTER, input, output, count, type, reduction, 0, comm, stream);
}

ncclResult_t ncclAllGather(const void *input, void *output, size_t count, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream)
{
    return submit(ALL_GATHER, input, output, count, type, ncclSum, 0, comm, stream);
}

ncclResult_t ncclBroadcast(const void *input, void *output, size_t count, ncclDataType_t type,
                           int root, ncclComm_t comm, cudaStream_t stream)
{
    return submit(BROADCAST, input, output, count, type, ncclSum, root, comm, stream);
}

ncclResult_t ncclBcast(void *buffer, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                       cudaStream_t stream)
{
    return submit(BROADCAST, buffer, buffer, count, type, ncclSum, root, comm, stream);
}

ncclResult_t ncclAlltoAll(const void *input, void *output, size_t count, ncclDataType_t type,
                          ncclComm_t comm, cudaStream_t stream)
{
    return submit(ALL_TO_ALL, input, output, count, type, ncclSum, 0, comm, stream);
}

ncclResult_t ncclGather(const void *input, void *output, size_t count, ncclDataType_t type,
                        int root, ncclComm_t comm, cudaStream_t stream)
{
    return submit(GATHER, input, output, count, type, ncclSum, root, comm, stream);
}

ncclResult_t ncclScatter(const void *input, void *output, size_t count, ncclDataType_t type,
                         int root, ncclComm_t comm, cudaStream_t stream)
{
    return submit(SCATTER, input, output, count, type, ncclSum, root, comm, stream);
}

ncclResult_t ncclSend(const void *input, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, cudaStream_t stream)
{
    return submit(SEND, input, NULL, count, type, ncclSum, peer, comm, stream);
}

ncclResult_t ncclRecv(void *output, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream)
{
    return submit(RECEIVE, NULL, output, count, type, ncclSum, peer, comm, stream);
}

ncclResult_t ncclRedOpCreatePreMulSum(ncclRedOp_t *reduction, void *scalar, ncclDataType_t type,
                                      ncclScalarResidence_t residence, ncclComm_t comm)
{
    TRY(comm_check(comm));
    REQUIRE(reduction != NULL && scalar != NULL && element_size(type) > 0);
    for (int i = 0; i < MAX_CUSTOM_REDUCTIONS; i++) {
        struct factor *factor = &comm->factors[i];
        if (!factor->is_set) {
            *factor = (struct factor){.is_set = true, .type = type};
            if (residence == ncclScalarDevice) {
                factor->device_address = scalar;
            } else {
                memcpy(&factor->bits, scalar, element_size(type));
            }
            *reduction = (ncclRedOp_t)(ncclNumOps + i);
            return ncclSuccess;
        }
    }
    return fail(ncclInternalError, "more than %d custom reductions", MAX_CUSTOM_REDUCTIONS);
}

ncclResult_t ncclRedOpDestroy(ncclRedOp_t reduction, ncclComm_t comm)
{
    REQUIRE(comm != NULL);
    struct factor *factor = find_factor(comm, reduction);
    REQUIRE(factor != NULL);
    factor->is_set = false;
    return ncclSuccess;
}

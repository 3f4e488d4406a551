/* One communicator's part of a group becomes one kernel, on the first of the group's streams. */
#include "sim/client/kernels.h"
#include "sim/nccl/communicator.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    ARGUMENT_STORAGE = 4096,
    CHANNELS = 4,
};

/* The kernel declares all its storage, and a launch passes only what it fills. */
struct arguments {
    struct exchange *exchange;
    struct {
        const void *input;
        void *output;
    } buffers[];
};

static struct exchange *exchange_of(const void *params)
{
    return ((const struct arguments *)params)->exchange;
}

static CUresult step(const void *params, const struct device_memory *memory)
{
    return exchange_step(exchange_of(params), memory);
}

static bool is_awaited(const void *params)
{
    return exchange_is_awaited(exchange_of(params));
}

static void retain(const void *params)
{
    exchange_retain(exchange_of(params));
}

static void release(const void *params)
{
    exchange_release(exchange_of(params));
}

/* Signed integers share the kernels of unsigned ones, and every reduction that of the sum. */
static void name_kernel(const struct operation *operation, char *symbol, size_t size)
{
    static const char *const types[ncclNumTypes] = {
        [ncclInt8] = "u8",       [ncclUint8] = "u8",          [ncclInt32] = "u32",
        [ncclUint32] = "u32",    [ncclInt64] = "u64",         [ncclUint64] = "u64",
        [ncclFloat16] = "f16",   [ncclFloat32] = "f32",       [ncclFloat64] = "f64",
        [ncclBfloat16] = "bf16", [ncclFloat8e4m3] = "f8e4m3", [ncclFloat8e5m2] = "f8e5m2",
    };
    static const char *const rings[] = {
        [ALL_REDUCE] = "AllReduce", [REDUCE] = "Reduce",       [REDUCE_SCATTER] = "ReduceScatter",
        [ALL_GATHER] = "AllGather", [BROADCAST] = "Broadcast",
    };
    char name[KERNEL_NAME_SIZE / 2];
    int length = 0;
    if (operation->kind <= REDUCE_SCATTER) {
        length = snprintf(name, sizeof name, "ncclDevKernel_%s_Sum_%s_RING_LL",
                          rings[operation->kind], types[operation->type]);
    } else if (operation->kind <= BROADCAST) {
        length = snprintf(name, sizeof name, "ncclDevKernel_%s_RING_LL", rings[operation->kind]);
    } else {
        length = snprintf(name, sizeof name, "ncclDevKernel_SendRecv");
    }
    snprintf(symbol, size, "_Z%d%s24ncclDevKernelArgsStorageILm%dEE", length, name,
             ARGUMENT_STORAGE);
}

static CUresult launch_kernel(ncclComm_t comm, const struct list *operations, cudaStream_t stream)
{
    static const struct host_code code = {
        .step = step, .is_awaited = is_awaited, .retain = retain, .release = release};
    struct arguments *arguments = NULL;
    size_t room = (ARGUMENT_STORAGE - sizeof *arguments) / sizeof *arguments->buffers;
    size_t listed = operations->count <= room ? operations->count : 0;
    size_t size = sizeof *arguments + listed * sizeof *arguments->buffers;
    arguments = sim_allocate(size);
    arguments->exchange = exchange_create(comm, operations);
    for (size_t i = 0; i < listed; i++) {
        const struct operation *operation = operations->items[i];
        arguments->buffers[i].input = operation->input;
        arguments->buffers[i].output = operation->output;
    }
    bool is_hopper = kernel_architecture() >= HOPPER;
    struct kernel_launch launch = {
        .code = &code,
        .params = arguments,
        .struct_size = ARGUMENT_STORAGE,
        .packed_size = size,
        .blocks = CHANNELS,
        .stream = stream,
        .cluster_size = is_hopper ? CHANNELS : 0,
        .is_in_remote_domain = is_hopper,
    };
    name_kernel(operations->items[0], launch.name, sizeof launch.name);
    CUresult result = kernel_launch(&launch);
    exchange_release(arguments->exchange);
    free(arguments);
    return result;
}

static CUresult make_wait(cudaStream_t waiter, cudaStream_t awaited, CUevent event)
{
    TRY(driver()->cuEventRecord(event, awaited));
    return driver()->cuStreamWaitEvent(waiter, event, 0);
}

CUresult launch_operations(ncclComm_t comm, const struct list *operations,
                           const struct list *streams)
{
    cudaStream_t first = streams->items[0];
    cudaStream_t chain = NULL;
    struct capture capture;
    TRY(capture_of(first, &capture));
    TRY(strong_stream_acquire(&comm->device_stream, &capture, &chain));
    for (size_t i = 1; i < streams->count; i++) {
        TRY(make_wait(first, streams->items[i], comm->scratch_event));
    }
    TRY(make_wait(first, chain, comm->scratch_event));
    TRY(launch_kernel(comm, operations, first));
    TRY(driver()->cuEventRecord(comm->scratch_event, first));
    for (size_t i = 1; i < streams->count; i++) {
        TRY(driver()->cuStreamWaitEvent(streams->items[i], comm->scratch_event, 0));
    }
    return strong_stream_release(&comm->device_stream, &capture, chain, comm->scratch_event);
}

/* Stream work that meets the host: host functions, and writing or awaiting a word of memory. */
#include "sim/driver/capture.h"
#include "sim/driver/memory.h"

#include <stdlib.h>

enum call_state {
    CALL_IDLE,
    CALL_RUNNING,
    CALL_RETURNED,
};

struct host_call {
    CUhostFn function;
    CUstreamCallback callback;
    CUstream stream;
    void *argument;
    _Atomic enum call_state state;
};

struct word_operation {
    CUdeviceptr address;
    uint32_t value;
    unsigned comparison;
};

static void *call_host(void *data)
{
    struct host_call *call = data;
    is_in_host_function = true;
    if (call->function != NULL) {
        call->function(call->argument);
    } else {
        call->callback(call->stream, CUDA_SUCCESS, call->argument);
    }
    call->state = CALL_RETURNED;
    return NULL;
}

/* On a thread of its own, because it may wait for the thread that enqueued it. */
static CUresult step_host_call(void *data)
{
    struct host_call *call = data;
    if (call->state == CALL_RETURNED) {
        call->state = CALL_IDLE;
        return CUDA_SUCCESS;
    }
    if (call->state == CALL_IDLE) {
        call->state = CALL_RUNNING;
        sim_start_thread(call_host, call);
    }
    return CUDA_ERROR_NOT_READY;
}

static CUresult submit_host_call(struct stream *stream, const struct host_call *call)
{
    struct sim_task task = {
        .name = "host-function",
        .node_type = CU_GRAPH_NODE_TYPE_HOST,
        .data = sim_duplicate(call, sizeof *call),
        .step = step_host_call,
        .release = free,
        .may_block = true,
    };
    return stream_submit_task(stream, &task, false);
}

CUresult cuLaunchHostFunc(CUstream handle, CUhostFn function, void *argument)
{
    struct stream *stream = NULL;
    ENTER();
    REQUIRE(function != NULL);
    TRY(stream_find(handle, &stream));
    return submit_host_call(stream,
                            &(struct host_call){.function = function, .argument = argument});
}

CUresult cuStreamAddCallback(CUstream handle, CUstreamCallback callback, void *argument,
                             unsigned flags)
{
    struct stream *stream = NULL;
    ENTER();
    REQUIRE(callback != NULL && flags == 0);
    TRY(stream_find(handle, &stream));
    if (stream->capture != NULL) {
        return capture_forbid_in_stream(stream);
    }
    struct host_call call = {.callback = callback, .stream = handle, .argument = argument};
    return submit_host_call(stream, &call);
}

static CUresult write_word(void *data)
{
    const struct word_operation *operation = data;
    _Atomic uint32_t *word = memory_resolve(operation->address, sizeof *word, true);
    if (word == NULL) {
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    }
    *word = operation->value;
    return CUDA_SUCCESS;
}

static bool is_satisfied(const struct word_operation *operation, uint32_t word)
{
    switch (operation->comparison) {
    case CU_STREAM_WAIT_VALUE_GEQ:
        return (int32_t)(word - operation->value) >= 0;
    case CU_STREAM_WAIT_VALUE_EQ:
        return word == operation->value;
    case CU_STREAM_WAIT_VALUE_AND:
        return (word & operation->value) != 0;
    default:
        return ~(word | operation->value) != 0;
    }
}

static CUresult await_word(void *data)
{
    const struct word_operation *operation = data;
    _Atomic uint32_t *word = memory_resolve(operation->address, sizeof *word, false);
    if (word == NULL) {
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    }
    return is_satisfied(operation, *word) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

static CUresult submit_word_operation(CUstream handle, struct sim_task task,
                                      struct word_operation operation)
{
    struct stream *stream = NULL;
    TRY(stream_find(handle, &stream));
    REQUIRE(operation.address % sizeof operation.value == 0);
    REQUIRE(memory_find_range(operation.address, sizeof operation.value) != NULL);
    task.data = sim_duplicate(&operation, sizeof operation);
    task.release = free;
    return stream_submit_task(stream, &task, false);
}

CUresult cuStreamWriteValue32_v2(CUstream stream, CUdeviceptr address, cuuint32_t value,
                                 unsigned flags)
{
    ENTER();
    REQUIRE(flags <= CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER);
    struct sim_task task = {
        .name = "write-value", .node_type = CU_GRAPH_NODE_TYPE_BATCH_MEM_OP, .step = write_word};
    return submit_word_operation(stream, task, (struct word_operation){address, value, 0});
}

CUresult cuStreamWaitValue32_v2(CUstream stream, CUdeviceptr address, cuuint32_t value,
                                unsigned flags)
{
    ENTER();
    REQUIRE(flags <= CU_STREAM_WAIT_VALUE_NOR);
    struct sim_task task = {.name = "wait-value",
                            .node_type = CU_GRAPH_NODE_TYPE_BATCH_MEM_OP,
                            .step = await_word,
                            .may_block = true};
    return submit_word_operation(stream, task, (struct word_operation){address, value, flags});
}

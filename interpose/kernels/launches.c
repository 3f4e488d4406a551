#include "interpose/kernels/launches.h"

#include "interpose/call/issue.h"
#include "interpose/core/thread.h"
#include "interpose/torch/dispatcher.h"
#include "interpose/torch/self_check.h"

_Static_assert(sizeof(cudaLaunchAttribute) == sizeof(CUlaunchAttribute) &&
                   (int)cudaLaunchAttributeProgrammaticEvent ==
                       (int)CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT,
               "the runtime's launch attributes are the driver's");

struct attributes {
    const CUlaunchAttribute *items;
    unsigned count;
};

static void read_attributes(struct work *work, struct attributes attributes)
{
    for (unsigned i = 0; attributes.items != NULL && i < attributes.count; i++) {
        const CUlaunchAttributeValue *value = &attributes.items[i].value;
        switch (attributes.items[i].id) {
        case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
            work->is_programmatic = value->programmaticStreamSerializationAllowed != 0;
            break;
        case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT:
            /* A kernel that waits for it is taken to call cudaGridDependencySynchronize. */
            work->event_behind = (uintptr_t)value->programmaticEvent.event;
            break;
        case CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT:
            work->event_ahead = (uintptr_t)value->launchCompletionEvent.event;
            break;
        case CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE:
            work->is_device_updatable = value->deviceUpdatableKernelNode.deviceUpdatable != 0;
            break;
        default:
            break;
        }
    }
}

/* The arguments may instead come packed in one buffer, named in a list of keys and values. */
static void read_extra(struct launch *launch, void **extra)
{
    for (; extra != NULL && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) {
            launch->packed = extra[1];
        } else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE && extra[1] != NULL) {
            launch->packed_size = *(const size_t *)extra[1];
        }
    }
}

HOT_PATH static void submit(struct call *call, struct op *op, struct attributes attributes)
{
    struct launch *launch = &call->thread->launch;
    op->name = launch->kernel->name;
    op->symbol = launch->kernel->symbol;
    self_check_launch(launch->kernel, &call->thread->iterator);
    struct operator_stack *operators = &call->thread->operators;
    launch->operator_call = operators->is_in_announced ? NULL : operators_current_call(operators);
    if (op->scope.operator_name == NULL) {
        dispatcher_note_stray_launch(launch->kernel);
    }
    launch->iterator = &call->thread->iterator;
    call->event.work.launch = launch;
    read_attributes(&call->event.work, attributes);
    issue_submit(call, SEEN_LAUNCHES);
}

static struct launch launch_of(struct kernel *kernel, dim3 grid, dim3 block, void **arguments)
{
    return (struct launch){
        .kernel = kernel,
        .grid = {grid.x, grid.y, grid.z},
        .block_threads = (uint64_t)block.x * block.y * block.z,
        .arguments = arguments,
    };
}

HOT_PATH void on_runtime_launch(struct call *call, const cudaLaunchConfig_t *config,
                                const void *function, void **arguments)
{
    struct op *op = config != NULL ? issue_begin(call, config->stream) : NULL;
    if (op != NULL) {
        call->thread->launch = launch_of(kernel_for_runtime_handle(call, function), config->gridDim,
                                         config->blockDim, arguments);
        submit(call, op, (struct attributes){(const void *)config->attrs, config->numAttrs});
    }
}

HOT_PATH void on_driver_launch(struct call *call, const CUlaunchConfig *config, CUfunction function,
                               void **arguments, void **extra)
{
    struct op *op = config != NULL ? issue_begin(call, config->hStream) : NULL;
    if (op == NULL) {
        return;
    }
    dim3 grid = {config->gridDimX, config->gridDimY, config->gridDimZ};
    dim3 block = {config->blockDimX, config->blockDimY, config->blockDimZ};
    call->thread->launch = launch_of(kernel_for_driver_handle(function), grid, block, arguments);
    read_extra(&call->thread->launch, extra);
    submit(call, op, (struct attributes){config->attrs, config->numAttrs});
}

#include "interpose/kernels/launches.h"

#include "interpose/call/issue.h"
#include "interpose/call/lifecycle.h"
#include "interpose/core/thread.h"
#include "interpose/graphs/recording.h"
#include "reducers/operands/footprint.h"
#include "reducers/order/events.h"
#include "reducers/order/order.h"
#include "reducers/values/shadow_map.h"

_Static_assert(sizeof(cudaLaunchAttribute) == sizeof(CUlaunchAttribute) &&
                   (int)cudaLaunchAttributeProgrammaticEvent ==
                       (int)CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT,
               "the runtime's launch attributes are the driver's");

struct attributes {
    const CUlaunchAttribute *items;
    unsigned count;
};

static uint64_t event_to_record(const struct call *call, CUevent event)
{
    if (call->captured != NULL) {
        event_mark_unseen((uintptr_t)event);
    }
    return (uintptr_t)event;
}

/* Returns whether the kernel may start before the one ahead of it has finished. */
static bool read_attributes(struct call *call, struct attributes attributes)
{
    bool is_programmatic = false;
    for (unsigned i = 0; attributes.items != NULL && i < attributes.count; i++) {
        const CUlaunchAttribute *attribute = &attributes.items[i];
        if (attribute->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) {
            is_programmatic = attribute->value.programmaticStreamSerializationAllowed != 0;
        } else if (attribute->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT) {
            /* A kernel that waits for it is taken to call cudaGridDependencySynchronize. */
            call->event_behind = event_to_record(call, attribute->value.programmaticEvent.event);
        } else if (attribute->id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT) {
            call->event_ahead = event_to_record(call, attribute->value.launchCompletionEvent.event);
        }
    }
    return is_programmatic;
}

/* A kernel may give such a node other arguments, or switch it off, before any replay. */
static bool is_device_updatable(struct attributes attributes)
{
    for (unsigned i = 0; attributes.items != NULL && i < attributes.count; i++) {
        if (attributes.items[i].id == CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE) {
            return attributes.items[i].value.deviceUpdatableKernelNode.deviceUpdatable != 0;
        }
    }
    return false;
}

/*
 * A scan between two programmatically dependent kernels would keep them from overlapping. Only the
 * second says so, which is too late the first time; the first is remembered for the next.
 */
static void keep_scans_out_of_overlaps(struct op *op, struct kernel *kernel, bool is_programmatic)
{
    struct kernel *previous = op->stream->last_kernel;
    op->stream->last_kernel = kernel;
    if (is_programmatic && previous != NULL) {
        previous->leads_overlap = true;
    }
    if (is_programmatic) {
        op->overlaps_previous = true;
        op->may_scan_before = false;
    }
    if (kernel->leads_overlap && op->may_scan_after) {
        op->may_scan_after = false;
        coverage_add(MISSED_SCANS, 1);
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

/* The job has used the caches since, and fetching can go on while the driver has the call. */
static void prefetch_for(const struct op *op)
{
    for (size_t i = 0; i < op->access_count; i++) {
        order_prefetch(op->accesses[i].view.base);
        contents_prefetch(op->accesses[i].view.base);
    }
}

static void submit(struct call *call, struct op *op, struct launch *launch,
                   struct attributes attributes)
{
    op->name = launch->kernel->name;
    op->symbol = launch->kernel->symbol;
    launch->last_upload = &call->thread->last_upload;
    reducers_lock();
    if (call->captured != NULL && is_device_updatable(attributes)) {
        call->captured->recording->is_unknown = true;
    }
    keep_scans_out_of_overlaps(op, launch->kernel, read_attributes(call, attributes));
    footprint_of_launch(op, launch, &call->thread->iterator);
    prefetch_for(op);
    reducers_unlock();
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

static void runtime_launch(struct call *call, const cudaLaunchConfig_t *config,
                           const void *function, void **arguments)
{
    struct op *op = issue_begin(call, config->stream);
    if (op != NULL) {
        struct launch launch = launch_of(kernel_for_runtime_handle(call, function), config->gridDim,
                                         config->blockDim, arguments);
        submit(call, op, &launch,
               (struct attributes){(const void *)config->attrs, config->numAttrs});
    }
}

void on_runtime_launch(struct call *call, const void *function, dim3 grid, dim3 block,
                       void **arguments, cudaStream_t stream)
{
    cudaLaunchConfig_t config = {.gridDim = grid, .blockDim = block, .stream = stream};
    runtime_launch(call, &config, function, arguments);
}

void on_runtime_launch_ex(struct call *call, const cudaLaunchConfig_t *config, const void *function,
                          void **arguments)
{
    if (config != NULL) {
        runtime_launch(call, config, function, arguments);
    }
}

void on_driver_launch_ex(struct call *call, const CUlaunchConfig *config, CUfunction function,
                         void **arguments, void **extra)
{
    struct op *op = config != NULL ? issue_begin(call, config->hStream) : NULL;
    if (op == NULL) {
        return;
    }
    dim3 grid = {config->gridDimX, config->gridDimY, config->gridDimZ};
    dim3 block = {config->blockDimX, config->blockDimY, config->blockDimZ};
    struct launch launch = launch_of(kernel_for_driver_handle(function), grid, block, arguments);
    read_extra(&launch, extra);
    submit(call, op, &launch, (struct attributes){config->attrs, config->numAttrs});
}

void on_driver_launch(struct call *call, CUfunction function, dim3 grid, dim3 block,
                      void **arguments, void **extra, CUstream stream)
{
    CUlaunchConfig config = {
        .gridDimX = grid.x,
        .gridDimY = grid.y,
        .gridDimZ = grid.z,
        .blockDimX = block.x,
        .blockDimY = block.y,
        .blockDimZ = block.z,
        .hStream = stream,
    };
    on_driver_launch_ex(call, &config, function, arguments, extra);
}

void on_unload(struct call *call)
{
    (void)call;
    kernels_forget_handles();
}

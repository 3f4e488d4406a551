/* Kernel launches: their limits, their parameters, and running them. */
#include "sim/driver/execute.h"
#include "sim/driver/graph.h"
#include "sim/driver/memory.h"
#include "sim/driver/module.h"
#include "sim/driver/stream.h"
#include "sim/driver/unrun.h"

#include <stdlib.h>
#include <string.h>

enum {
    FIRST_CLUSTER_ARCHITECTURE = 90,
    MAX_CLUSTER_BLOCKS = 8,
};

/* What a launch's attributes ask for. */
struct launch_options {
    bool is_cooperative;
    unsigned cluster[3]; /* zeros when there is none */
    CUevent event_at_start;
    CUevent event_at_end;
};

struct pending_launch {
    struct function *function;
    struct ptx_launch launch;
    _Alignas(max_align_t) unsigned char params[];
};

static const struct host_code *host_code_of(const struct function *function)
{
    return function->module->image->host_code;
}

static void *resolve_for_stand_in(uint64_t address, size_t size)
{
    return memory_resolve(address, size, true);
}

static CUresult run_stand_in(const struct pending_launch *pending)
{
    const struct function *function = pending->function;
    const struct sim_stand_in_launch launch = {pending->params, function->info->param_bytes,
                                               resolve_for_stand_in};
    if (!function->stand_in->run(&launch)) {
        sim_say("the stand-in for %s failed", function->info->name);
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    }
    return CUDA_SUCCESS;
}

/* A kernel that spins is left running, so that what it waits for can run. A fault ends it. */
static CUresult interpret(const struct pending_launch *pending)
{
    const struct function *function = pending->function;
    struct ptx_run **run = &running_work->run;
    struct ptx_error error = {0};
    if (running_work->context->sticky_error != CUDA_SUCCESS) {
        ptx_run_abandon(*run);
        return running_work->context->sticky_error;
    }
    if (!ptx_kernel_advance(function->code, &pending->launch, run, &error)) {
        sim_say("kernel %s failed:", function->info->name);
        return report_ptx_error(&error);
    }
    return *run != NULL ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

static CUresult run_kernel(void *data)
{
    const struct pending_launch *pending = data;
    struct function *function = pending->function;
    if (function->module->has_lost_context) {
        sim_say("a graph ran %s after its context was destroyed", function->info->name);
        return CUDA_ERROR_LAUNCH_FAILED;
    }
    if (function->stand_in != NULL) {
        return run_stand_in(pending);
    }
    if (host_code_of(function) != NULL) {
        static const struct device_memory memory = {memory_resolve, memory_resolve_unlogged};
        return host_code_of(function)->step(pending->params, &memory);
    }
    if (!function->info->has_code) {
        if (unrun_has_lost_values()) {
            unrun_clear_scalars(pending->params, function->info->param_bytes);
        } else if (!function->has_warned) {
            sim_say("%s has no PTX: it is accepted and not run", function->info->name);
            function->has_warned = true;
        }
        return CUDA_SUCCESS;
    }
    return interpret(pending);
}

static void release_launch(void *data)
{
    struct pending_launch *pending = data;
    const struct host_code *code = host_code_of(pending->function);
    if (code != NULL && code->release != NULL) {
        code->release(pending->params);
    }
    module_release(pending->function->module);
    free(pending);
}

static bool is_launch_awaited(void *data)
{
    const struct pending_launch *pending = data;
    return host_code_of(pending->function)->is_awaited(pending->params);
}

static void adapt_to_host_code(const struct host_code *code, const void *params,
                               struct sim_task *task)
{
    if (code->retain != NULL) {
        code->retain(params);
    }
    if (code->describe != NULL) {
        task->computation = code->describe(params);
    } else {
        task->is_kernel = false;
    }
    if (code->is_awaited != NULL) {
        task->is_awaited = is_launch_awaited;
        task->may_block = true;
    }
}

static CUresult check_cluster(const CUlaunchConfig *config, const struct function *function,
                              const unsigned *cluster)
{
    size_t blocks = (size_t)cluster[0] * cluster[1] * cluster[2];
    if (blocks <= 1) {
        return CUDA_SUCCESS;
    }
    if (host_code_of(function) == NULL) {
        return not_supported("a launch with clusters");
    }
    bool divides = config->gridDimX % cluster[0] == 0 && config->gridDimY % cluster[1] == 0 &&
                   config->gridDimZ % cluster[2] == 0;
    bool fits =
        blocks <= MAX_CLUSTER_BLOCKS && settings()->architecture >= FIRST_CLUSTER_ARCHITECTURE;
    return divides && fits ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CLUSTER_SIZE;
}

static CUresult check_limits(const CUlaunchConfig *config, const struct function *function,
                             struct launch_options options)
{
    REQUIRE(config->gridDimX > 0 && config->gridDimX <= MAX_GRID_X);
    REQUIRE(config->gridDimY > 0 && config->gridDimY <= MAX_GRID_YZ);
    REQUIRE(config->gridDimZ > 0 && config->gridDimZ <= MAX_GRID_YZ);
    REQUIRE(config->blockDimX <= MAX_THREADS_PER_BLOCK);
    REQUIRE(config->blockDimY <= MAX_THREADS_PER_BLOCK && config->blockDimZ <= MAX_BLOCK_Z);
    size_t threads = (size_t)config->blockDimX * config->blockDimY * config->blockDimZ;
    size_t blocks = (size_t)config->gridDimX * config->gridDimY * config->gridDimZ;
    REQUIRE(threads > 0 && threads <= (size_t)function_max_threads(function));
    REQUIRE(config->sharedMemBytes <= (unsigned)function->max_dynamic_shared_bytes);
    int resident = function_blocks_per_multiprocessor(function, threads, config->sharedMemBytes);
    if (options.is_cooperative && blocks > (size_t)resident * MULTIPROCESSORS) {
        return CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE;
    }
    return check_cluster(config, function, options.cluster);
}

static CUresult pack_extra(const struct ptx_kernel_info *info, void **extra, unsigned char *packed)
{
    const void *buffer = NULL;
    const size_t *size = NULL;
    for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) {
            buffer = extra[1];
        } else {
            REQUIRE(extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE);
            size = extra[1];
        }
    }
    if (info->param_count > 0) {
        const struct ptx_param *last = &info->params[info->param_count - 1];
        size_t whole = last->offset + last->size;
        /* NCCL passes only the start of its one parameter. */
        REQUIRE(buffer != NULL && size != NULL && *size > last->offset);
        memcpy(packed, buffer, *size < whole ? *size : whole);
    }
    return CUDA_SUCCESS;
}

static CUresult pack_params(const struct ptx_kernel_info *info, void **params, void **extra,
                            unsigned char *packed)
{
    if (extra != NULL) {
        REQUIRE(params == NULL);
        return pack_extra(info, extra, packed);
    }
    for (uint32_t i = 0; i < info->param_count; i++) {
        REQUIRE(params != NULL && params[i] != NULL);
        memcpy(packed + info->params[i].offset, params[i], info->params[i].size);
    }
    return CUDA_SUCCESS;
}

static CUresult make_task(const CUlaunchConfig *config, struct function *function, void **params,
                          void **extra, struct launch_options options, struct sim_task *task)
{
    TRY(check_limits(config, function, options));

    struct pending_launch *pending = sim_allocate(sizeof *pending + function->info->param_bytes);
    CUresult result = pack_params(function->info, params, extra, pending->params);
    if (result != CUDA_SUCCESS) {
        free(pending);
        return result;
    }
    bool shuffles = settings()->schedule == SCHEDULE_SEEDED;
    pending->function = function;
    pending->launch = (struct ptx_launch){
        .grid = {config->gridDimX, config->gridDimY, config->gridDimZ},
        .block = {config->blockDimX, config->blockDimY, config->blockDimZ},
        .dynamic_shared_bytes = config->sharedMemBytes,
        .params = pending->params,
        .seed = shuffles ? sim_scramble(settings()->seed) : 0,
    };
    function_load(function);
    if (!function->info->has_code && function->stand_in == NULL) {
        unrun_note_launch(function->info->name);
    }
    function->module->references++;
    *task = (struct sim_task){
        .name = function->info->name,
        .data = pending,
        .step = run_kernel,
        .release = release_launch,
        .is_kernel = function->stand_in == NULL, /* a stand-in is never skipped */
        .has_no_code = !function->info->has_code,
        .computation.name = function->info->name,
    };
    if (host_code_of(function) != NULL) {
        adapt_to_host_code(host_code_of(function), pending->params, task);
    }
    return CUDA_SUCCESS;
}

static CUresult launch(const CUlaunchConfig *config, CUfunction handle, void **params, void **extra,
                       struct launch_options options)
{
    struct stream *stream = NULL;
    struct function *function = NULL;
    TRY(stream_find(config->hStream, &stream));
    /* A kernel runs in the stream's context; a function only in its own, the current one. */
    if (handle_find(handle, HANDLE_KERNEL) == NULL) {
        TRY(stream_find_current(config->hStream, &stream));
    }
    TRY(function_or_kernel(handle, stream->handle.context, &function));
    struct sim_task task;
    TRY(make_task(config, function, params, extra, options, &task));
    return stream_submit_task(stream, &task, false);
}

CUresult kernel_node_action(const CUDA_KERNEL_NODE_PARAMS *node, struct action **action)
{
    struct context *context = NULL;
    struct function *function = NULL;
    struct sim_task task;
    REQUIRE(node != NULL);
    TRY(context_current(&context));
    TRY(function_or_kernel(node->func != NULL ? (void *)node->func : node->kern, context,
                           &function));
    CUlaunchConfig config = {node->gridDimX,
                             node->gridDimY,
                             node->gridDimZ,
                             node->blockDimX,
                             node->blockDimY,
                             node->blockDimZ,
                             node->sharedMemBytes,
                             NULL,
                             NULL,
                             0};
    TRY(make_task(&config, function, node->kernelParams, node->extra, (struct launch_options){0},
                  &task));
    *action = action_create(&task);
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **params, void **extra)
{
    ENTER();
    CUlaunchConfig config = {grid_x,  grid_y,       grid_z, block_x, block_y,
                             block_z, shared_bytes, stream, NULL,    0};
    return launch(&config, function, params, extra, (struct launch_options){0});
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                   unsigned grid_z, unsigned block_x, unsigned block_y,
                                   unsigned block_z, unsigned shared_bytes, CUstream stream,
                                   void **params)
{
    ENTER();
    CUlaunchConfig config = {grid_x,  grid_y,       grid_z, block_x, block_y,
                             block_z, shared_bytes, stream, NULL,    0};
    return launch(&config, function, params, NULL, (struct launch_options){.is_cooperative = true});
}

static CUresult check_launch_event(CUevent handle)
{
    struct event *event = NULL;
    TRY(event_find(handle, &event));
    REQUIRE((event->flags & CU_EVENT_DISABLE_TIMING) != 0);
    REQUIRE((event->flags & CU_EVENT_INTERPROCESS) == 0);
    return CUDA_SUCCESS;
}

static CUresult record_launch_event(CUevent event, CUstream stream)
{
    return event != NULL ? event_record(event, stream, CU_EVENT_RECORD_DEFAULT) : CUDA_SUCCESS;
}

static CUresult read_attribute(const CUlaunchAttribute *attribute, struct launch_options *options)
{
    const CUlaunchAttributeValue *value = &attribute->value;
    switch (attribute->id) {
    case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
        options->is_cooperative = value->cooperative != 0;
        return CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
        memcpy(options->cluster, &value->clusterDim, sizeof options->cluster);
        return CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT:
        options->event_at_start = value->launchCompletionEvent.event;
        return check_launch_event(options->event_at_start);
    case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT:
        options->event_at_end = value->programmaticEvent.event;
        return check_launch_event(options->event_at_end);
    /* These permit or prefer something, and plain stream order satisfies them. */
    case CU_LAUNCH_ATTRIBUTE_IGNORE:
    case CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW:
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
    case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
    case CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE:
    case CU_LAUNCH_ATTRIBUTE_PRIORITY:
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP:
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN:
    case CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
        return CUDA_SUCCESS;
    default:
        sim_say("launch attribute %d is not implemented by the simulator", attribute->id);
        return CUDA_ERROR_NOT_SUPPORTED;
    }
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **params,
                          void **extra)
{
    struct launch_options options = {0};
    ENTER();
    REQUIRE(config != NULL && (config->numAttrs == 0 || config->attrs != NULL));
    for (unsigned i = 0; i < config->numAttrs; i++) {
        TRY(read_attribute(&config->attrs[i], &options));
    }
    TRY(record_launch_event(options.event_at_start, config->hStream));
    TRY(launch(config, function, params, extra, options));
    return record_launch_event(options.event_at_end, config->hStream);
}

#include "tests/scenarios/convolution.h"

#include <dlfcn.h>

#define LIBRARY_NAME "libcudnn.so.9"
#define ROUTED(function) ((__typeof__(&(function)))route(#function, (void *)(function)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum {
    RANK = 4,
    SPATIAL_RANK = 2,
    ALIGNMENT = 16,
    MAX_DESCRIPTORS = 32,
    MAX_CONFIGS = 16,
};

static const int64_t IDS[] = {'x', 'w', 'y'};

static cudnnBackendDescriptor_t temporaries[MAX_DESCRIPTORS];
static size_t temporary_count;

static void *library(void)
{
    static void *handle;
    handle = handle != NULL ? handle : dlopen(LIBRARY_NAME, RTLD_NOW);
    EXPECT(handle != NULL);
    return handle;
}

static void *route(const char *name, void *linked)
{
    return has_flag("dlsym") ? dlsym(library(), name) : linked;
}

cudnnHandle_t cudnn_on(cudaStream_t stream)
{
    static cudnnHandle_t handle;
    if (handle == NULL) {
        CHECK(cudnnCreate(&handle));
    }
    CHECK(cudnnSetStream(handle, stream));
    return handle;
}

static cudnnBackendDescriptor_t create(cudnnBackendDescriptorType_t type)
{
    EXPECT(temporary_count < MAX_DESCRIPTORS);
    CHECK(ROUTED(cudnnBackendCreateDescriptor)(type, &temporaries[temporary_count]));
    return temporaries[temporary_count++];
}

static void destroy_temporaries(void)
{
    while (temporary_count > 0) {
        CHECK(ROUTED(cudnnBackendDestroyDescriptor)(temporaries[--temporary_count]));
    }
}

#define SET(descriptor, name, type, count, elements)                                         \
    CHECK(ROUTED(cudnnBackendSetAttribute)(descriptor, CUDNN_ATTR_##name, CUDNN_TYPE_##type, \
                                           count, elements))
#define LINK(descriptor, name, child) \
    SET(descriptor, name, BACKEND_DESCRIPTOR, 1, &(cudnnBackendDescriptor_t){child})

static cudnnBackendDescriptor_t finalized(cudnnBackendDescriptor_t descriptor)
{
    CHECK(ROUTED(cudnnBackendFinalize)(descriptor));
    return descriptor;
}

static cudnnBackendDescriptor_t make_tensor(int64_t id, cudnnDataType_t type)
{
    static const int64_t IMAGE_SIZES[] = {IMAGES, CHANNELS, IMAGE_SIDE, IMAGE_SIDE};
    static const int64_t IMAGE_STRIDES[] = {IMAGE_STRIDE, PLANE, IMAGE_SIDE, 1};
    static const int64_t FILTER_SIZES[] = {CHANNELS, CHANNELS, 1, 1};
    static const int64_t FILTER_STRIDES[] = {CHANNELS, 1, 1, 1};
    cudnnBackendDescriptor_t tensor = create(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
    SET(tensor, TENSOR_UNIQUE_ID, INT64, 1, &id);
    SET(tensor, TENSOR_DATA_TYPE, DATA_TYPE, 1, &type);
    SET(tensor, TENSOR_BYTE_ALIGNMENT, INT64, 1, &(int64_t){ALIGNMENT});
    SET(tensor, TENSOR_DIMENSIONS, INT64, RANK, id == 'w' ? FILTER_SIZES : IMAGE_SIZES);
    SET(tensor, TENSOR_STRIDES, INT64, RANK, id == 'w' ? FILTER_STRIDES : IMAGE_STRIDES);
    return finalized(tensor);
}

static cudnnBackendDescriptor_t make_settings(void)
{
    static const int64_t ZEROS[SPATIAL_RANK] = {0, 0};
    static const int64_t ONES[SPATIAL_RANK] = {1, 1};
    cudnnBackendDescriptor_t settings = create(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
    SET(settings, CONVOLUTION_COMP_TYPE, DATA_TYPE, 1, &(cudnnDataType_t){CUDNN_DATA_FLOAT});
    SET(settings, CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, 1,
        &(cudnnConvolutionMode_t){CUDNN_CROSS_CORRELATION});
    SET(settings, CONVOLUTION_SPATIAL_DIMS, INT64, 1, &(int64_t){SPATIAL_RANK});
    SET(settings, CONVOLUTION_PRE_PADDINGS, INT64, SPATIAL_RANK, ZEROS);
    SET(settings, CONVOLUTION_POST_PADDINGS, INT64, SPATIAL_RANK, ZEROS);
    SET(settings, CONVOLUTION_DILATIONS, INT64, SPATIAL_RANK, ONES);
    SET(settings, CONVOLUTION_FILTER_STRIDES, INT64, SPATIAL_RANK, ONES);
    return finalized(settings);
}

static cudnnBackendDescriptor_t make_graph(struct plan_options options)
{
    cudnnBackendDescriptor_t forward =
        create(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR);
    LINK(forward, OPERATION_CONVOLUTION_FORWARD_X, make_tensor('x', options.type));
    LINK(forward, OPERATION_CONVOLUTION_FORWARD_W, make_tensor('w', options.type));
    LINK(forward, OPERATION_CONVOLUTION_FORWARD_Y, make_tensor('y', options.type));
    LINK(forward, OPERATION_CONVOLUTION_FORWARD_CONV_DESC, make_settings());
    SET(forward, OPERATION_CONVOLUTION_FORWARD_ALPHA, FLOAT, 1, &(float){1});
    SET(forward, OPERATION_CONVOLUTION_FORWARD_BETA, FLOAT, 1, &options.beta);

    cudnnBackendDescriptor_t graph = create(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    LINK(graph, OPERATIONGRAPH_OPS, finalized(forward));
    SET(graph, OPERATIONGRAPH_HANDLE, HANDLE, 1, &(cudnnHandle_t){cudnn_on(NULL)});
    return finalized(graph);
}

static int64_t choose_configs(cudnnBackendDescriptor_t graph, cudnnBackendDescriptor_t *configs)
{
    int64_t count = 1;
    for (size_t i = 0; i < MAX_CONFIGS; i++) {
        configs[i] = create(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    }
    if (has_flag("own_engine")) {
        cudnnBackendDescriptor_t engine = create(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
        LINK(engine, ENGINE_OPERATION_GRAPH, graph);
        SET(engine, ENGINE_GLOBAL_INDEX, INT64, 1, &(int64_t){0});
        LINK(configs[0], ENGINECFG_ENGINE, finalized(engine));
        finalized(configs[0]);
        return count;
    }
    cudnnBackendDescriptor_t heuristics = create(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    LINK(heuristics, ENGINEHEUR_OPERATION_GRAPH, graph);
    SET(heuristics, ENGINEHEUR_MODE, HEUR_MODE, 1,
        &(cudnnBackendHeurMode_t){CUDNN_HEUR_MODE_FALLBACK});
    CHECK(ROUTED(cudnnBackendGetAttribute)(finalized(heuristics), CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                           CUDNN_TYPE_BACKEND_DESCRIPTOR, MAX_CONFIGS, &count,
                                           configs));
    return count < MAX_CONFIGS ? count : MAX_CONFIGS;
}

/* NULL if the engine cannot run the graph. The guard does not wrap dlvsym. */
static cudnnBackendDescriptor_t try_config(cudnnBackendDescriptor_t config, bool is_hidden)
{
    __typeof__(&cudnnBackendSetAttribute) set =
        is_hidden ? dlvsym(library(), "cudnnBackendSetAttribute", LIBRARY_NAME)
                  : (void *)ROUTED(cudnnBackendSetAttribute);
    cudnnBackendDescriptor_t plan = NULL;
    CHECK(ROUTED(cudnnBackendCreateDescriptor)(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, &plan));
    SET(plan, EXECUTION_PLAN_HANDLE, HANDLE, 1, &(cudnnHandle_t){cudnn_on(NULL)});
    CHECK(set(plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
              &config));
    if (ROUTED(cudnnBackendFinalize)(plan) != CUDNN_STATUS_SUCCESS) {
        destroy_plan((struct plan){.descriptor = plan});
        return NULL;
    }
    return plan;
}

struct plan make_plan(struct plan_options options, void *workspace)
{
    cudnnBackendDescriptor_t configs[MAX_CONFIGS];
    int64_t count = choose_configs(make_graph(options), configs);
    struct plan plan = {.workspace = workspace};
    for (int64_t i = 0; i < count && plan.descriptor == NULL; i++) {
        plan.descriptor = try_config(configs[i], options.hides_engine);
    }
    EXPECT(plan.descriptor != NULL);
    destroy_temporaries();

    int64_t size = 0;
    CHECK(cudnnBackendGetAttribute(plan.descriptor, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                                   CUDNN_TYPE_INT64, 1, &count, &size));
    if (workspace == NULL) {
        plan.workspace = new_buffer((size_t)size + 1);
    }
    return plan;
}

void destroy_plan(struct plan plan)
{
    CHECK(ROUTED(cudnnBackendDestroyDescriptor)(plan.descriptor));
}

cudnnStatus_t convolve(struct plan plan, struct operands operands, cudaStream_t stream)
{
    const void *pointers[] = {operands.x, operands.w, operands.y};
    cudnnBackendDescriptor_t pack = create(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    SET(pack, VARIANT_PACK_UNIQUE_IDS, INT64, COUNT_OF(IDS), IDS);
    SET(pack, VARIANT_PACK_DATA_POINTERS, VOID_PTR, COUNT_OF(pointers), pointers);
    SET(pack, VARIANT_PACK_WORKSPACE, VOID_PTR, 1, &plan.workspace);
    cudnnStatus_t status =
        ROUTED(cudnnBackendExecute)(cudnn_on(stream), plan.descriptor, finalized(pack));
    destroy_temporaries();
    return status;
}

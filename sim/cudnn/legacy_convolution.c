/* The legacy convolution calls. Every algorithm computes the same. */
#include "sim/cudnn/steps.h"

#include <stdlib.h>

struct cudnnConvolutionStruct {
    struct geometry geometry;
    int groups;
    cudnnMathType_t math_type;
};

struct cudnnActivationStruct {
    cudnnActivationMode_t mode;
};

/* A pass, in the terms of the forward one. */
struct pass {
    void (*compute)(const struct step *step);
    enum convolution_slot output;
    cudnnConvolutionDescriptor_t settings;
    cudnnTensorDescriptor_t x_layout;
    cudnnFilterDescriptor_t filter;
    cudnnTensorDescriptor_t y_layout;
    const void *addresses[CONVOLUTION_Y + 1];
    const void *alpha;
    const void *beta;
    void *workspace;
    size_t workspace_size;
};

cudnnStatus_t cudnnCreateConvolutionDescriptor(cudnnConvolutionDescriptor_t *settings)
{
    REQUIRE(settings != NULL);
    *settings = sim_allocate(sizeof **settings);
    (*settings)->groups = 1;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroyConvolutionDescriptor(cudnnConvolutionDescriptor_t settings)
{
    free(settings);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t settings, int axes,
                                              const int paddings[], const int strides[],
                                              const int dilations[], cudnnConvolutionMode_t mode,
                                              UNUSED cudnnDataType_t compute_type)
{
    REQUIRE(settings != NULL && paddings != NULL && strides != NULL && dilations != NULL);
    REQUIRE(axes > 0 && axes <= MAX_SPATIAL_AXES);
    struct geometry geometry = {.axes = axes, .mode = mode};
    for (int i = 0; i < axes; i++) {
        REQUIRE(paddings[i] >= 0 && strides[i] > 0 && dilations[i] > 0);
        geometry.before[i] = paddings[i];
        geometry.after[i] = paddings[i];
        geometry.strides[i] = strides[i];
        geometry.dilations[i] = dilations[i];
    }
    settings->geometry = geometry;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t settings, int groups)
{
    REQUIRE(settings != NULL && groups > 0);
    settings->groups = groups;
    return CUDNN_STATUS_SUCCESS;
}

/* A math type permits less precision and never demands it, so it is only remembered. */
cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t settings,
                                          cudnnMathType_t type)
{
    REQUIRE(settings != NULL);
    settings->math_type = type;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnCreateActivationDescriptor(cudnnActivationDescriptor_t *activation)
{
    REQUIRE(activation != NULL);
    *activation = sim_allocate(sizeof **activation);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroyActivationDescriptor(cudnnActivationDescriptor_t activation)
{
    free(activation);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetActivationDescriptor(cudnnActivationDescriptor_t activation,
                                           cudnnActivationMode_t mode,
                                           UNUSED cudnnNanPropagation_t propagation,
                                           UNUSED double coefficient)
{
    REQUIRE(activation != NULL);
    activation->mode = mode;
    return CUDNN_STATUS_SUCCESS;
}

/* The queries of each pass differ only in the types and the order of their descriptors. */
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types.
#define QUERIES(pass, Result, Algorithm, chosen, First, Second, Last)                            \
    cudnnStatus_t cudnnGetConvolution##pass##Algorithm_v7(                                       \
        cudnnHandle_t handle, First first, Second second, cudnnConvolutionDescriptor_t settings, \
        Last last, int capacity, int *count, Result *results)                                    \
    {                                                                                            \
        REQUIRE(handle != NULL && first != NULL && second != NULL && settings != NULL);          \
        REQUIRE(last != NULL && capacity > 0 && count != NULL && results != NULL);               \
        *results = (Result){.algo = chosen,                                                      \
                            .mathType = settings->math_type,                                     \
                            .memory = SCRATCH_SIZE,                                              \
                            .determinism = CUDNN_DETERMINISTIC};                                 \
        *count = 1;                                                                              \
        return CUDNN_STATUS_SUCCESS;                                                             \
    }                                                                                            \
    cudnnStatus_t cudnnGetConvolution##pass##WorkspaceSize(                                      \
        cudnnHandle_t handle, First first, Second second, cudnnConvolutionDescriptor_t settings, \
        Last last, UNUSED Algorithm algorithm, size_t *size)                                     \
    {                                                                                            \
        REQUIRE(handle != NULL && first != NULL && second != NULL && settings != NULL);          \
        REQUIRE(last != NULL && size != NULL);                                                   \
        *size = SCRATCH_SIZE;                                                                    \
        return CUDNN_STATUS_SUCCESS;                                                             \
    }
// NOLINTEND(bugprone-macro-parentheses)

QUERIES(Forward, cudnnConvolutionFwdAlgoPerf_t, cudnnConvolutionFwdAlgo_t,
        CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, cudnnTensorDescriptor_t,
        cudnnFilterDescriptor_t, cudnnTensorDescriptor_t)
QUERIES(BackwardData, cudnnConvolutionBwdDataAlgoPerf_t, cudnnConvolutionBwdDataAlgo_t,
        CUDNN_CONVOLUTION_BWD_DATA_ALGO_1, cudnnFilterDescriptor_t, cudnnTensorDescriptor_t,
        cudnnTensorDescriptor_t)
QUERIES(BackwardFilter, cudnnConvolutionBwdFilterAlgoPerf_t, cudnnConvolutionBwdFilterAlgo_t,
        CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1, cudnnTensorDescriptor_t, cudnnTensorDescriptor_t,
        cudnnFilterDescriptor_t)

static cudnnStatus_t add_pass(struct work *work, struct pass pass)
{
    REQUIRE(pass.settings != NULL && pass.alpha != NULL && pass.beta != NULL);
    REQUIRE(pass.x_layout != NULL && pass.filter != NULL && pass.y_layout != NULL);
    const struct tensor *tensors[] = {&pass.x_layout->tensor, &pass.filter->tensor,
                                      &pass.y_layout->tensor};
    const struct tensor *output = tensors[pass.output];
    struct step step = {
        .compute = pass.compute,
        .geometry = pass.settings->geometry,
        .blend = {tensor_scale(output, pass.alpha), tensor_scale(output, pass.beta)},
    };
    for (size_t slot = 0; slot < COUNT_OF(tensors); slot++) {
        enum use use = slot == pass.output ? use_of_output(step.blend) : USE_READ;
        step.slots[slot] = work_add(work, tensors[slot], pass.addresses[slot], use);
    }
    TRY(work->status);
    REQUIRE(tensors[CONVOLUTION_X]->sizes[1] ==
            tensors[CONVOLUTION_W]->sizes[1] * pass.settings->groups);
    work_add_scratch(work, pass.workspace, pass.workspace_size, USE_WRITE);
    work_add_step(work, step);
    return convolution_check(&step);
}

static cudnnStatus_t run_pass(const char *name, cudnnHandle_t handle, struct pass pass)
{
    struct work *work = work_create(name);
    return work_finish(work, handle, add_pass(work, pass));
}

#define PASS(compute, output, x, w, y, beta) \
    ((struct pass){compute,                  \
                   output,                   \
                   settings,                 \
                   x##_layout,               \
                   filter,                   \
                   y##_layout,               \
                   {x, w, y},                \
                   alpha,                    \
                   beta,                     \
                   workspace,                \
                   workspace_size})

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void *alpha,
                                      cudnnTensorDescriptor_t x_layout, const void *x,
                                      cudnnFilterDescriptor_t filter, const void *w,
                                      cudnnConvolutionDescriptor_t settings,
                                      UNUSED cudnnConvolutionFwdAlgo_t algorithm, void *workspace,
                                      size_t workspace_size, const void *beta,
                                      cudnnTensorDescriptor_t y_layout, void *y)
{
    return run_pass(__func__, handle, PASS(convolution_forward, CONVOLUTION_Y, x, w, y, beta));
}

cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void *alpha,
                                           cudnnFilterDescriptor_t filter, const void *w,
                                           cudnnTensorDescriptor_t dy_layout, const void *dy,
                                           cudnnConvolutionDescriptor_t settings,
                                           UNUSED cudnnConvolutionBwdDataAlgo_t algorithm,
                                           void *workspace, size_t workspace_size, const void *beta,
                                           cudnnTensorDescriptor_t dx_layout, void *dx)
{
    return run_pass(__func__, handle,
                    PASS(convolution_data_gradient, CONVOLUTION_X, dx, w, dy, beta));
}

cudnnStatus_t cudnnConvolutionBackwardFilter(
    cudnnHandle_t handle, const void *alpha, cudnnTensorDescriptor_t x_layout, const void *x,
    cudnnTensorDescriptor_t dy_layout, const void *dy, cudnnConvolutionDescriptor_t settings,
    UNUSED cudnnConvolutionBwdFilterAlgo_t algorithm, void *workspace, size_t workspace_size,
    const void *beta, cudnnFilterDescriptor_t filter, void *dw)
{
    return run_pass(__func__, handle,
                    PASS(convolution_filter_gradient, CONVOLUTION_W, x, dw, dy, beta));
}

/* Changes the convolution's result in place, with a second operand if there is one. */
static cudnnStatus_t follow_with(struct work *work, cudnnPointwiseMode_t mode,
                                 struct operand *second, double second_scale)
{
    struct operand *y = work->steps[0].slots[CONVOLUTION_Y];
    struct step step = {
        .compute = pointwise,
        .slots = {[POINTWISE_X] = y, [POINTWISE_B] = second, [POINTWISE_Y] = y},
        .input_scales = {1, second_scale},
        .pointwise_mode = mode,
    };
    TRY(work->status);
    work_add_step(work, step);
    return pointwise_check(&step);
}

struct epilogue {
    const void *z_scale;
    cudnnTensorDescriptor_t z_layout;
    const void *z;
    cudnnTensorDescriptor_t bias_layout;
    const void *bias;
    cudnnActivationDescriptor_t activation;
};

static cudnnStatus_t add_fused_pass(struct work *work, struct pass pass, struct epilogue epilogue)
{
    REQUIRE(epilogue.z_scale != NULL && epilogue.z_layout != NULL);
    REQUIRE(epilogue.bias_layout != NULL && epilogue.activation != NULL);
    bool rectifies = epilogue.activation->mode == CUDNN_ACTIVATION_RELU;
    REQUIRE_ELSE(CUDNN_STATUS_NOT_SUPPORTED,
                 rectifies || epilogue.activation->mode == CUDNN_ACTIVATION_IDENTITY);
    TRY(add_pass(work, pass));
    double z_scale = tensor_scale(&pass.y_layout->tensor, epilogue.z_scale);
    if (z_scale != 0) {
        TRY(follow_with(work, CUDNN_POINTWISE_ADD,
                        work_add(work, &epilogue.z_layout->tensor, epilogue.z, USE_READ), z_scale));
    }
    TRY(follow_with(work, CUDNN_POINTWISE_ADD,
                    work_add(work, &epilogue.bias_layout->tensor, epilogue.bias, USE_READ), 1));
    return rectifies ? follow_with(work, CUDNN_POINTWISE_RELU_FWD, NULL, 0) : CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnConvolutionBiasActivationForward(
    cudnnHandle_t handle, const void *alpha, cudnnTensorDescriptor_t x_layout, const void *x,
    cudnnFilterDescriptor_t filter, const void *w, cudnnConvolutionDescriptor_t settings,
    UNUSED cudnnConvolutionFwdAlgo_t algorithm, void *workspace, size_t workspace_size,
    const void *z_scale, cudnnTensorDescriptor_t z_layout, const void *z,
    cudnnTensorDescriptor_t bias_layout, const void *bias, cudnnActivationDescriptor_t activation,
    cudnnTensorDescriptor_t y_layout, void *y)
{
    static const double zero = 0; /* as a float too */
    struct pass pass = PASS(convolution_forward, CONVOLUTION_Y, x, w, y, &zero);
    struct epilogue epilogue = {z_scale, z_layout, z, bias_layout, bias, activation};
    struct work *work = work_create(__func__);
    return work_finish(work, handle, add_fused_pass(work, pass, epilogue));
}

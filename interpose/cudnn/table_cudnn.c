/* The wrapped functions of cuDNN 9. */
#include "interpose/core/wrap.h"
#include "interpose/cudnn/backend.h"
#include "interpose/cudnn/legacy.h"

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names.
#define ROW(function, handler, ...) \
    CHECK_SIGNATURE(__typeof__(&function), cudnnStatus_t, __VA_ARGS__) \
    FORWARDER(forward_##function, cudnnStatus_t, CUDNN_STATUS_NOT_SUPPORTED, handler, __VA_ARGS__) \
    VERSIONED_EXPORT(function, #function, "libcudnn.so.9", forward_##function, cudnnStatus_t, \
                     (.name = #function, .layer = LAYER_LIBRARY), __VA_ARGS__)

#define TOUCHES(...) on_legacy_call(call, handle, (struct argument[]){__VA_ARGS__}, \
    sizeof((struct argument[]){__VA_ARGS__}) / sizeof(struct argument))

#define TENSOR(layout, pointer, way, factor) \
    {.kind = ARGUMENT_TENSOR, .descriptor = layout, .data = pointer, .direction = way, .scale = factor}
#define FILTER(pointer, way, factor) \
    {.kind = ARGUMENT_FILTER, .descriptor = filter, .data = pointer, .direction = way, .scale = factor}
#define INPUT(layout, pointer) TENSOR(layout, pointer, READS, NULL)
#define CONVOLVED(result) \
    {.kind = ARGUMENT_TENSOR, .descriptor = x_layout, .data = x, .direction = READS, .filter = filter, .output = result}
#define OUTPUT(layout, pointer) TENSOR(layout, pointer, WRITES, NULL)
#define BLENDED(layout, pointer, factor) TENSOR(layout, pointer, UPDATES, factor)
#define SPACE(sort, pointer, way) {.kind = sort, .data = pointer, .direction = way, .size = pointer##_size}

#define HANDLE (cudnnHandle_t, handle)
#define IN(name) (cudnnTensorDescriptor_t, name##_layout), (const void *, name)
#define OUT(name) (cudnnTensorDescriptor_t, name##_layout), (void *, name)
#define WORKSPACE (void *, workspace), (size_t, workspace_size)
// NOLINTEND(bugprone-macro-parentheses)

ROW(cudnnBackendCreateDescriptor, on_create_descriptor(call, type, descriptor),
    (cudnnBackendDescriptorType_t, type), (cudnnBackendDescriptor_t *, descriptor))
/* Forgotten first, since another thread may be given the same address at once. */
ROW(cudnnBackendDestroyDescriptor, descriptor_destroyed(descriptor),
    (cudnnBackendDescriptor_t, descriptor))
ROW(cudnnBackendSetAttribute,
    on_set_attribute(call, descriptor, (struct attribute){name, type, count, elements}),
    (cudnnBackendDescriptor_t, descriptor), (cudnnBackendAttributeName_t, name),
    (cudnnBackendAttributeType_t, type), (int64_t, count), (const void *, elements))
ROW(cudnnBackendGetAttribute,
    on_get_attribute(call, descriptor, (struct attribute){name, type, capacity, elements}, count),
    (cudnnBackendDescriptor_t, descriptor), (cudnnBackendAttributeName_t, name),
    (cudnnBackendAttributeType_t, type), (int64_t, capacity), (int64_t *, count), (void *, elements))
ROW(cudnnBackendFinalize, on_finalize(call, descriptor), (cudnnBackendDescriptor_t, descriptor))
ROW(cudnnBackendExecute, on_execute(call, handle, plan, pack),
    HANDLE, (cudnnBackendDescriptor_t, plan), (cudnnBackendDescriptor_t, pack))

#define WEIGHTS (cudnnFilterDescriptor_t, filter), (const void *, w)
#define METHOD(pass) (cudnnConvolutionDescriptor_t, convolution), \
    (cudnnConvolution##pass##Algo_t, algorithm), WORKSPACE
#define OFFERED_WORKSPACE SPACE(ARGUMENT_OFFERED_BYTES, workspace, WRITES)

ROW(cudnnConvolutionForward,
    TOUCHES(CONVOLVED(y_layout), FILTER(w, READS, NULL), BLENDED(y_layout, y, beta), OFFERED_WORKSPACE),
    HANDLE, (const void *, alpha), IN(x), WEIGHTS, METHOD(Fwd), (const void *, beta), OUT(y))
ROW(cudnnConvolutionBiasActivationForward,
    TOUCHES(CONVOLVED(y_layout), FILTER(w, READS, NULL), TENSOR(z_layout, z, READS, z_scale),
            INPUT(bias_layout, bias), OUTPUT(y_layout, y), OFFERED_WORKSPACE),
    HANDLE, (const void *, alpha), IN(x), WEIGHTS, METHOD(Fwd), (const void *, z_scale), IN(z),
    IN(bias), (cudnnActivationDescriptor_t, activation), OUT(y))
ROW(cudnnConvolutionBackwardData,
    TOUCHES(INPUT(dy_layout, dy), FILTER(w, READS, NULL), BLENDED(dx_layout, dx, beta), OFFERED_WORKSPACE),
    HANDLE, (const void *, alpha), WEIGHTS, IN(dy), METHOD(BwdData), (const void *, beta), OUT(dx))
ROW(cudnnConvolutionBackwardFilter,
    TOUCHES(CONVOLVED(dy_layout), INPUT(dy_layout, dy), FILTER(dw, UPDATES, beta), OFFERED_WORKSPACE),
    HANDLE, (const void *, alpha), IN(x), IN(dy), METHOD(BwdFilter), (const void *, beta),
    (cudnnFilterDescriptor_t, filter), (void *, dw))

#define BLEND (const void *, alpha), (const void *, beta)
#define AFFINE (cudnnTensorDescriptor_t, features), (const void *, scale), (const void *, bias)
#define STATISTICS (double, momentum), (void *, running_mean), (void *, running_variance), \
    (double, epsilon), (void *, mean), (void *, inverse_deviation)
#define FUSED (cudnnActivationDescriptor_t, activation), WORKSPACE, (void *, reserve), (size_t, reserve_size)

#define NORMALISES INPUT(x_layout, x), INPUT(features, scale), INPUT(features, bias), \
    BLENDED(y_layout, y, beta)
#define IF_ADDING(pointer) (fusion == CUDNN_BATCHNORM_OPS_BN_ADD_ACTIVATION ? (pointer) : NULL)
#define IF_ACTIVATING(pointer) (fusion != CUDNN_BATCHNORM_OPS_BN ? (pointer) : NULL)

ROW(cudnnBatchNormalizationForwardInference,
    TOUCHES(NORMALISES, INPUT(features, mean), INPUT(features, variance)),
    HANDLE, (cudnnBatchNormMode_t, mode), BLEND, IN(x), OUT(y), AFFINE, (const void *, mean),
    (const void *, variance), (double, epsilon))
ROW(cudnnBatchNormalizationForwardTrainingEx,
    TOUCHES(NORMALISES, INPUT(z_layout, IF_ADDING(z)),
            TENSOR(features, running_mean, UPDATES, NULL), TENSOR(features, running_variance, UPDATES, NULL),
            OUTPUT(features, mean), OUTPUT(features, inverse_deviation),
            SPACE(ARGUMENT_BYTES, workspace, WRITES), SPACE(ARGUMENT_BYTES, reserve, WRITES)),
    HANDLE, (cudnnBatchNormMode_t, mode), (cudnnBatchNormOps_t, fusion), BLEND, IN(x), IN(z), OUT(y),
    AFFINE, STATISTICS, FUSED)
ROW(cudnnBatchNormalizationBackwardEx,
    TOUCHES(INPUT(x_layout, x), INPUT(y_layout, IF_ACTIVATING(y)), INPUT(dy_layout, dy),
            INPUT(features, scale), INPUT(features, IF_ACTIVATING(bias)),
            INPUT(features, mean), INPUT(features, inverse_deviation),
            BLENDED(dx_layout, dx, beta), OUTPUT(dz_layout, IF_ADDING(dz)),
            BLENDED(features, scale_gradient, affine_beta), BLENDED(features, bias_gradient, affine_beta),
            SPACE(ARGUMENT_BYTES, workspace, WRITES), SPACE(ARGUMENT_BYTES, reserve, READS)),
    HANDLE, (cudnnBatchNormMode_t, mode), (cudnnBatchNormOps_t, fusion), BLEND,
    (const void *, affine_alpha), (const void *, affine_beta), IN(x), IN(y), IN(dy), OUT(dz), OUT(dx),
    AFFINE, (void *, scale_gradient), (void *, bias_gradient), (double, epsilon), (const void *, mean),
    (const void *, inverse_deviation), FUSED)
// clang-format on

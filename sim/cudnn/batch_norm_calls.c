/* The legacy batch normalisation calls, with no fused addition or activation. */
#include "sim/cudnn/batch_norm.h"

enum {
    LEAST_RANK = 4,
    GREATEST_RANK = 5
};

static cudnnStatus_t check_fusion(cudnnBatchNormOps_t fusion)
{
    return fusion == CUDNN_BATCHNORM_OPS_BN ? CUDNN_STATUS_SUCCESS
                                            : not_supported("a fused batch normalisation");
}

static cudnnStatus_t check_shapes(cudnnBatchNormMode_t mode, cudnnTensorDescriptor_t input,
                                  cudnnTensorDescriptor_t output, cudnnTensorDescriptor_t features)
{
    REQUIRE(input != NULL && output != NULL && features != NULL);
    const struct tensor *x = &input->tensor;
    const struct tensor *scale = &features->tensor;
    REQUIRE(x->rank >= LEAST_RANK && x->rank <= GREATEST_RANK && scale->rank == x->rank);
    REQUIRE(tensor_has_sizes_of(&output->tensor, x) && output->tensor.type == x->type);
    REQUIRE(scale->type == (x->type == CUDNN_DATA_DOUBLE ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT));
    for (int axis = 0; axis < x->rank; axis++) {
        bool is_kept = axis == 1 || (axis > 1 && mode == CUDNN_BATCHNORM_PER_ACTIVATION);
        REQUIRE(scale->sizes[axis] == (is_kept ? x->sizes[axis] : 1));
    }
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t read_blend(cudnnTensorDescriptor_t x, const void *alpha, const void *beta,
                                struct blend *blend)
{
    REQUIRE(alpha != NULL && beta != NULL);
    *blend = (struct blend){tensor_scale(&x->tensor, alpha), tensor_scale(&x->tensor, beta)};
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t answer_size(cudnnHandle_t handle, cudnnBatchNormOps_t fusion, size_t *size)
{
    REQUIRE(handle != NULL && size != NULL);
    *size = SCRATCH_SIZE;
    return check_fusion(fusion);
}

cudnnStatus_t cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t fusion,
    cudnnTensorDescriptor_t x, UNUSED cudnnTensorDescriptor_t z, cudnnTensorDescriptor_t y,
    cudnnTensorDescriptor_t features, UNUSED cudnnActivationDescriptor_t activation, size_t *size)
{
    TRY(check_shapes(mode, x, y, features));
    return answer_size(handle, fusion, size);
}

cudnnStatus_t cudnnGetBatchNormalizationBackwardExWorkspaceSize(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t fusion,
    cudnnTensorDescriptor_t x, UNUSED cudnnTensorDescriptor_t y, cudnnTensorDescriptor_t dy,
    UNUSED cudnnTensorDescriptor_t dz, UNUSED cudnnTensorDescriptor_t dx,
    cudnnTensorDescriptor_t features, UNUSED cudnnActivationDescriptor_t activation, size_t *size)
{
    TRY(check_shapes(mode, x, dy, features));
    return answer_size(handle, fusion, size);
}

cudnnStatus_t cudnnGetBatchNormalizationTrainingExReserveSpaceSize(
    cudnnHandle_t handle, UNUSED cudnnBatchNormMode_t mode, cudnnBatchNormOps_t fusion,
    UNUSED cudnnActivationDescriptor_t activation, cudnnTensorDescriptor_t x, size_t *size)
{
    REQUIRE(x != NULL);
    return answer_size(handle, fusion, size);
}

cudnnStatus_t cudnnBatchNormalizationForwardInference(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, const void *alpha, const void *beta,
    cudnnTensorDescriptor_t x_layout, const void *x, cudnnTensorDescriptor_t y_layout, void *y,
    cudnnTensorDescriptor_t features, const void *scale, const void *bias, const void *mean,
    const void *variance, double epsilon)
{
    struct step step = {.compute = batch_norm_infer, .epsilon = epsilon};
    TRY(check_shapes(mode, x_layout, y_layout, features));
    TRY(read_blend(x_layout, alpha, beta, &step.blend));
    REQUIRE(epsilon >= CUDNN_BN_MIN_EPSILON);
    struct work *work = work_create(__func__);
    step.slots[NORM_X] = work_add(work, &x_layout->tensor, x, USE_READ);
    step.slots[NORM_Y] = work_add(work, &y_layout->tensor, y, use_of_output(step.blend));
    step.slots[NORM_SCALE] = work_add(work, &features->tensor, scale, USE_READ);
    step.slots[NORM_BIAS] = work_add(work, &features->tensor, bias, USE_READ);
    step.slots[NORM_RUNNING_MEAN] = work_add(work, &features->tensor, mean, USE_READ);
    step.slots[NORM_RUNNING_VARIANCE] = work_add(work, &features->tensor, variance, USE_READ);
    work_add_step(work, step);
    return work_finish(work, handle, CUDNN_STATUS_SUCCESS);
}

/* Documented: with no workspace, the Ex calls fall back on a kernel that needs none. */
static void add_spaces(struct work *work, void *workspace, size_t workspace_size, void *reserve,
                       size_t reserve_size, enum use reserve_use)
{
    if (workspace_size > 0) {
        work_add_scratch(work, workspace, workspace_size, USE_WRITE);
    }
    if (reserve_size > 0) {
        work_add_scratch(work, reserve, reserve_size, reserve_use);
    }
}

cudnnStatus_t cudnnBatchNormalizationForwardTrainingEx(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t fusion, const void *alpha,
    const void *beta, cudnnTensorDescriptor_t x_layout, const void *x,
    UNUSED cudnnTensorDescriptor_t z_layout, UNUSED const void *z, cudnnTensorDescriptor_t y_layout,
    void *y, cudnnTensorDescriptor_t features, const void *scale, const void *bias, double momentum,
    void *running_mean, void *running_variance, double epsilon, void *saved_mean,
    void *saved_inverse_deviation, UNUSED cudnnActivationDescriptor_t activation, void *workspace,
    size_t workspace_size, void *reserve, size_t reserve_size)
{
    struct step step = {.compute = batch_norm_train, .epsilon = epsilon, .momentum = momentum};
    TRY(check_fusion(fusion));
    TRY(check_shapes(mode, x_layout, y_layout, features));
    TRY(read_blend(x_layout, alpha, beta, &step.blend));
    REQUIRE(epsilon >= CUDNN_BN_MIN_EPSILON);
    REQUIRE((running_mean == NULL) == (running_variance == NULL));
    REQUIRE((saved_mean == NULL) == (saved_inverse_deviation == NULL));
    const struct tensor *each = &features->tensor;
    struct work *work = work_create(__func__);
    step.slots[NORM_X] = work_add(work, &x_layout->tensor, x, USE_READ);
    step.slots[NORM_Y] = work_add(work, &y_layout->tensor, y, use_of_output(step.blend));
    step.slots[NORM_SCALE] = work_add(work, each, scale, USE_READ);
    step.slots[NORM_BIAS] = work_add(work, each, bias, USE_READ);
    step.slots[NORM_RUNNING_MEAN] = work_add_optional(work, each, running_mean, USE_UPDATE);
    step.slots[NORM_RUNNING_VARIANCE] = work_add_optional(work, each, running_variance, USE_UPDATE);
    step.slots[NORM_SAVED_MEAN] = work_add_optional(work, each, saved_mean, USE_WRITE);
    step.slots[NORM_SAVED_INVERSE_DEVIATION] =
        work_add_optional(work, each, saved_inverse_deviation, USE_WRITE);
    add_spaces(work, workspace, workspace_size, reserve, reserve_size, USE_WRITE);
    work_add_step(work, step);
    return work_finish(work, handle, CUDNN_STATUS_SUCCESS);
}

cudnnStatus_t cudnnBatchNormalizationBackwardEx(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t fusion, const void *alpha,
    const void *beta, const void *parameter_alpha, const void *parameter_beta,
    cudnnTensorDescriptor_t x_layout, const void *x, UNUSED cudnnTensorDescriptor_t y_layout,
    UNUSED const void *y, cudnnTensorDescriptor_t dy_layout, const void *dy,
    UNUSED cudnnTensorDescriptor_t dz_layout, UNUSED void *dz, cudnnTensorDescriptor_t dx_layout,
    void *dx, cudnnTensorDescriptor_t features, const void *scale, UNUSED const void *bias,
    void *scale_gradient, void *bias_gradient, double epsilon, const void *saved_mean,
    const void *saved_inverse_deviation, UNUSED cudnnActivationDescriptor_t activation,
    void *workspace, size_t workspace_size, void *reserve, size_t reserve_size)
{
    struct step step = {.compute = batch_norm_gradients, .epsilon = epsilon};
    TRY(check_fusion(fusion));
    TRY(check_shapes(mode, x_layout, dy_layout, features));
    TRY(check_shapes(mode, x_layout, dx_layout, features));
    TRY(read_blend(x_layout, alpha, beta, &step.blend));
    TRY(read_blend(x_layout, parameter_alpha, parameter_beta, &step.parameter_blend));
    REQUIRE(epsilon >= CUDNN_BN_MIN_EPSILON);
    REQUIRE((saved_mean == NULL) == (saved_inverse_deviation == NULL));
    const struct tensor *each = &features->tensor;
    enum use parameter_use = use_of_output(step.parameter_blend);
    struct work *work = work_create(__func__);
    step.slots[NORM_X] = work_add(work, &x_layout->tensor, x, USE_READ);
    step.slots[NORM_Y_GRADIENT] = work_add(work, &dy_layout->tensor, dy, USE_READ);
    step.slots[NORM_X_GRADIENT] = work_add(work, &dx_layout->tensor, dx, use_of_output(step.blend));
    step.slots[NORM_SCALE] = work_add(work, each, scale, USE_READ);
    step.slots[NORM_SCALE_GRADIENT] = work_add(work, each, scale_gradient, parameter_use);
    step.slots[NORM_BIAS_GRADIENT] = work_add(work, each, bias_gradient, parameter_use);
    step.slots[NORM_SAVED_MEAN] = work_add_optional(work, each, saved_mean, USE_READ);
    step.slots[NORM_SAVED_INVERSE_DEVIATION] =
        work_add_optional(work, each, saved_inverse_deviation, USE_READ);
    add_spaces(work, workspace, workspace_size, reserve, reserve_size, USE_READ);
    work_add_step(work, step);
    return work_finish(work, handle, CUDNN_STATUS_SUCCESS);
}

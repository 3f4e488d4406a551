/* The pointwise operations of fused convolutions and of attention. */
#include "sim/cudnn/steps.h"

#include <math.h>

/* How many inputs a mode takes, or 0 if it is not implemented. */
static size_t arity_of(cudnnPointwiseMode_t mode)
{
    switch (mode) {
    case CUDNN_POINTWISE_IDENTITY:
    case CUDNN_POINTWISE_RELU_FWD:
    case CUDNN_POINTWISE_EXP:
    case CUDNN_POINTWISE_LOG:
    case CUDNN_POINTWISE_GEN_INDEX:
        return POINTWISE_X + 1;
    case CUDNN_POINTWISE_ADD:
    case CUDNN_POINTWISE_SUB:
    case CUDNN_POINTWISE_MUL:
    case CUDNN_POINTWISE_DIV:
    case CUDNN_POINTWISE_CMP_GE:
        return POINTWISE_B + 1;
    case CUDNN_POINTWISE_BINARY_SELECT:
        return POINTWISE_T + 1;
    default:
        return 0;
    }
}

static double input(const struct step *step, enum pointwise_slot slot, int64_t index)
{
    const struct operand *operand = step->slots[slot];
    const struct tensor *whole = &step->slots[POINTWISE_Y]->tensor;
    return operand != NULL ? operand->values[tensor_broadcast_index(&operand->tensor, whole, index)]
                           : 0;
}

static double coordinate(const struct tensor *tensor, int64_t axis, int64_t index)
{
    for (int later = tensor->rank - 1; later > axis; later--) {
        index /= tensor->sizes[later];
    }
    return (double)(index % tensor->sizes[axis]);
}

static double evaluate(const struct step *step, int64_t index)
{
    double x = step->input_scales[POINTWISE_X] * input(step, POINTWISE_X, index);
    double b = step->input_scales[POINTWISE_B] * input(step, POINTWISE_B, index);
    switch (step->pointwise_mode) {
    case CUDNN_POINTWISE_RELU_FWD:
        return x < 0 ? 0 : x;
    case CUDNN_POINTWISE_EXP:
        return exp(x);
    case CUDNN_POINTWISE_LOG:
        return log(x);
    case CUDNN_POINTWISE_GEN_INDEX:
        return coordinate(&step->slots[POINTWISE_Y]->tensor, step->axis, index);
    case CUDNN_POINTWISE_ADD:
        return x + b;
    case CUDNN_POINTWISE_SUB:
        return x - b;
    case CUDNN_POINTWISE_MUL:
        return x * b;
    case CUDNN_POINTWISE_DIV:
        return x / b;
    case CUDNN_POINTWISE_CMP_GE:
        return x >= b;
    case CUDNN_POINTWISE_BINARY_SELECT:
        return input(step, POINTWISE_T, index) != 0 ? x : b;
    default:
        return x;
    }
}

void pointwise(const struct step *step)
{
    const struct operand *y = step->slots[POINTWISE_Y];
    for (int64_t i = tensor_count(&y->tensor) - 1; i >= 0; i--) {
        y->values[i] = evaluate(step, i);
    }
}

cudnnStatus_t pointwise_check(const struct step *step)
{
    const struct tensor *y = &step->slots[POINTWISE_Y]->tensor;
    size_t arity = arity_of(step->pointwise_mode);
    if (arity == 0) {
        return numbered_not_supported("pointwise mode", step->pointwise_mode);
    }
    REQUIRE(step->pointwise_mode != CUDNN_POINTWISE_GEN_INDEX ||
            (step->axis >= 0 && step->axis < y->rank));
    for (size_t slot = 0; slot < POINTWISE_Y; slot++) {
        REQUIRE((step->slots[slot] != NULL) == (slot < arity));
        REQUIRE(slot >= arity || tensor_broadcasts_to(&step->slots[slot]->tensor, y));
    }
    return CUDNN_STATUS_SUCCESS;
}

/* The pointwise operations that are fused behind a convolution. */
#include "sim/cudnn/steps.h"

static double input(const struct step *step, enum pointwise_slot slot, int64_t index)
{
    const struct operand *operand = step->slots[slot];
    const struct tensor *whole = &step->slots[POINTWISE_Y]->tensor;
    return step->input_scales[slot] *
           operand->values[tensor_broadcast_index(&operand->tensor, whole, index)];
}

static void add(const struct step *step)
{
    const struct operand *y = step->slots[POINTWISE_Y];
    for (int64_t i = 0; i < tensor_count(&y->tensor); i++) {
        y->values[i] = input(step, POINTWISE_X, i) + input(step, POINTWISE_B, i);
    }
}

static void multiply(const struct step *step)
{
    const struct operand *y = step->slots[POINTWISE_Y];
    for (int64_t i = 0; i < tensor_count(&y->tensor); i++) {
        y->values[i] = input(step, POINTWISE_X, i) * input(step, POINTWISE_B, i);
    }
}

static void rectify(const struct step *step)
{
    const struct operand *y = step->slots[POINTWISE_Y];
    for (int64_t i = 0; i < tensor_count(&y->tensor); i++) {
        double x = input(step, POINTWISE_X, i);
        y->values[i] = x < 0 ? 0 : x;
    }
}

cudnnStatus_t pointwise_choose(struct step *step, cudnnPointwiseMode_t mode)
{
    const struct operand *b = step->slots[POINTWISE_B];
    const struct tensor *y = &step->slots[POINTWISE_Y]->tensor;
    REQUIRE(tensor_broadcasts_to(&step->slots[POINTWISE_X]->tensor, y));
    if (mode == CUDNN_POINTWISE_RELU_FWD) {
        REQUIRE(b == NULL);
        step->compute = rectify;
    } else if (mode == CUDNN_POINTWISE_ADD || mode == CUDNN_POINTWISE_MUL) {
        REQUIRE(b != NULL && tensor_broadcasts_to(&b->tensor, y));
        step->compute = mode == CUDNN_POINTWISE_ADD ? add : multiply;
    } else {
        return not_supported("a pointwise mode other than add, multiply and ReLU");
    }
    return CUDNN_STATUS_SUCCESS;
}

/* The arithmetic that both the graph API and the legacy calls are made of. */
#ifndef SIM_CUDNN_STEPS_H
#define SIM_CUDNN_STEPS_H

#include "sim/cudnn/work.h"

/* A gradient takes the slot of what it is the gradient of. */
enum convolution_slot {
    CONVOLUTION_X,
    CONVOLUTION_W,
    CONVOLUTION_Y,
};

/* The number of groups follows from the channels of x and w. */
cudnnStatus_t convolution_check(const struct step *step);
void convolution_forward(const struct step *step);
void convolution_data_gradient(const struct step *step);
void convolution_filter_gradient(const struct step *step);

enum pointwise_slot {
    POINTWISE_X,
    POINTWISE_B,
    POINTWISE_T,
    POINTWISE_Y,
};

cudnnStatus_t pointwise_check(const struct step *step);
void pointwise(const struct step *step);

enum matmul_slot {
    MATMUL_A,
    MATMUL_B,
    MATMUL_C,
};

cudnnStatus_t matmul_check(const struct step *step);
void matmul(const struct step *step);

enum unary_slot {
    UNARY_X,
    UNARY_Y,
};

cudnnStatus_t reduction_check(const struct step *step);
void reduce(const struct step *step);
cudnnStatus_t reshape_check(const struct step *step);
void reshape(const struct step *step);

#endif

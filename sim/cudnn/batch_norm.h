/* The arithmetic of batch normalisation. Statistics have the shape of the scale. */
#ifndef SIM_CUDNN_BATCH_NORM_H
#define SIM_CUDNN_BATCH_NORM_H

#include "sim/cudnn/work.h"

enum norm_slot {
    NORM_X,
    NORM_Y,
    NORM_SCALE,
    NORM_BIAS,
    NORM_RUNNING_MEAN,
    NORM_RUNNING_VARIANCE,
    NORM_SAVED_MEAN,
    NORM_SAVED_INVERSE_DEVIATION,
    NORM_X_GRADIENT,
    NORM_SCALE_GRADIENT,
    NORM_Y_GRADIENT = NORM_Y,
    NORM_BIAS_GRADIENT = NORM_BIAS,
};

void batch_norm_infer(const struct step *step);
void batch_norm_train(const struct step *step);
void batch_norm_gradients(const struct step *step);

#endif

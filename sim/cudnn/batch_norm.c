#include "sim/cudnn/batch_norm.h"

#include <math.h>
#include <stdlib.h>

struct feature {
    double mean;
    double variance;
    double inverse_deviation;
    double scale_gradient;
    double bias_gradient;
};

static double *values(const struct step *step, enum norm_slot slot)
{
    return step->slots[slot]->values;
}

static int64_t count_in(const struct step *step, enum norm_slot slot)
{
    return tensor_count(&step->slots[slot]->tensor);
}

static double samples_of_each_feature(const struct step *step)
{
    return (double)count_in(step, NORM_X) / (double)count_in(step, NORM_SCALE);
}

static int64_t feature_of(const struct step *step, int64_t index)
{
    return tensor_broadcast_index(&step->slots[NORM_SCALE]->tensor, &step->slots[NORM_X]->tensor,
                                  index);
}

static struct feature *allocate_features(const struct step *step)
{
    return sim_allocate((size_t)count_in(step, NORM_SCALE) * sizeof(struct feature));
}

static struct feature *measure(const struct step *step)
{
    struct feature *features = allocate_features(step);
    double samples = samples_of_each_feature(step);
    for (int64_t i = 0; i < count_in(step, NORM_X); i++) {
        features[feature_of(step, i)].mean += values(step, NORM_X)[i] / samples;
    }
    for (int64_t i = 0; i < count_in(step, NORM_X); i++) {
        struct feature *feature = &features[feature_of(step, i)];
        double distance = values(step, NORM_X)[i] - feature->mean;
        feature->variance += distance * distance / samples;
    }
    for (int64_t i = 0; i < count_in(step, NORM_SCALE); i++) {
        features[i].inverse_deviation = 1 / sqrt(features[i].variance + step->epsilon);
    }
    return features;
}

static double normalised(const struct step *step, const struct feature *feature, int64_t index)
{
    return (values(step, NORM_X)[index] - feature->mean) * feature->inverse_deviation;
}

static void write_output(const struct step *step, const struct feature *features)
{
    for (int64_t i = 0; i < count_in(step, NORM_X); i++) {
        int64_t at = feature_of(step, i);
        double scaled = normalised(step, &features[at], i) * values(step, NORM_SCALE)[at];
        blend_into(&values(step, NORM_Y)[i], scaled + values(step, NORM_BIAS)[at], step->blend);
    }
}

void batch_norm_infer(const struct step *step)
{
    struct feature *features = allocate_features(step);
    for (int64_t i = 0; i < count_in(step, NORM_SCALE); i++) {
        features[i].mean = values(step, NORM_RUNNING_MEAN)[i];
        features[i].inverse_deviation =
            1 / sqrt(values(step, NORM_RUNNING_VARIANCE)[i] + step->epsilon);
    }
    write_output(step, features);
    free(features);
}

/* The running variance is the unbiased one. */
void batch_norm_train(const struct step *step)
{
    struct feature *features = measure(step);
    struct blend average = {step->momentum, 1 - step->momentum};
    double samples = samples_of_each_feature(step);
    write_output(step, features);
    for (int64_t i = 0; i < count_in(step, NORM_SCALE); i++) {
        if (step->slots[NORM_RUNNING_MEAN] != NULL) {
            double variance = samples > 1 ? features[i].variance * samples / (samples - 1) : 0;
            blend_into(&values(step, NORM_RUNNING_MEAN)[i], features[i].mean, average);
            blend_into(&values(step, NORM_RUNNING_VARIANCE)[i], variance, average);
        }
        if (step->slots[NORM_SAVED_MEAN] != NULL) {
            values(step, NORM_SAVED_MEAN)[i] = features[i].mean;
            values(step, NORM_SAVED_INVERSE_DEVIATION)[i] = features[i].inverse_deviation;
        }
    }
    free(features);
}

void batch_norm_gradients(const struct step *step)
{
    struct feature *features = measure(step);
    const double *incoming = values(step, NORM_Y_GRADIENT);
    for (int64_t i = 0; i < count_in(step, NORM_SCALE) && step->slots[NORM_SAVED_MEAN] != NULL;
         i++) {
        features[i].mean = values(step, NORM_SAVED_MEAN)[i];
        features[i].inverse_deviation = values(step, NORM_SAVED_INVERSE_DEVIATION)[i];
    }
    for (int64_t i = 0; i < count_in(step, NORM_X); i++) {
        struct feature *feature = &features[feature_of(step, i)];
        feature->scale_gradient += incoming[i] * normalised(step, feature, i);
        feature->bias_gradient += incoming[i];
    }
    for (int64_t i = 0; i < count_in(step, NORM_X); i++) {
        int64_t at = feature_of(step, i);
        const struct feature *feature = &features[at];
        double shared =
            feature->bias_gradient + normalised(step, feature, i) * feature->scale_gradient;
        double gain = values(step, NORM_SCALE)[at] * feature->inverse_deviation;
        blend_into(&values(step, NORM_X_GRADIENT)[i],
                   gain * (incoming[i] - shared / samples_of_each_feature(step)), step->blend);
    }
    for (int64_t i = 0; i < count_in(step, NORM_SCALE); i++) {
        blend_into(&values(step, NORM_SCALE_GRADIENT)[i], features[i].scale_gradient,
                   step->parameter_blend);
        blend_into(&values(step, NORM_BIAS_GRADIENT)[i], features[i].bias_gradient,
                   step->parameter_blend);
    }
    free(features);
}

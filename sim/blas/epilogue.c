/* What follows the multiplication: scales, bias, activations, their gradients and their outputs. */
#include "sim/blas/product.h"

#include <math.h>
#include <stdlib.h>

/* cuBLASLt's GELU is the tanh approximation. */
static const double CUBIC_WEIGHT = 0.044715;

static double gelu_tanh(double x)
{
    return tanh(sqrt(M_2_PI) * (x + CUBIC_WEIGHT * x * x * x));
}

static double gelu_slope(double x)
{
    double t = gelu_tanh(x);
    return (1 + t) / 2 + x / 2 * (1 - t * t) * sqrt(M_2_PI) * (1 + 3 * CUBIC_WEIGHT * x * x);
}

static double activate(enum activation activation, double x, double saved)
{
    switch (activation) {
    case ACTIVATION_RELU:
        return x < 0 ? 0 : x;
    case ACTIVATION_GELU:
        return x / 2 * (1 + gelu_tanh(x));
    case ACTIVATION_RELU_GRADIENT:
        return saved != 0 ? x : 0;
    case ACTIVATION_GELU_GRADIENT:
        return x * gelu_slope(saved);
    default:
        return x;
    }
}

static int64_t count_of(struct dense dense)
{
    return dense.rows * dense.columns;
}

/* A scale of zero leaves its term out, NaNs and all. */
static CUresult add_terms(const struct product *product, int64_t batch, struct dense spare)
{
    const struct gemm *gemm = product->gemm;
    double *result = product->result.values;
    if (product->beta != 0) {
        TRY(matrix_read(product->memory, &gemm->c, batch, spare));
    }
    for (int64_t i = 0; i < count_of(spare); i++) {
        double kept = product->beta != 0 ? product->beta * spare.values[i] : 0;
        double made = product->alpha != 0 ? product->alpha * product->input_scale * result[i] : 0;
        result[i] = made + kept;
    }
    if (gemm->bias_use == BIAS_ADDED) {
        struct dense bias = {gemm->m, 1, spare.values};
        TRY(matrix_read(product->memory, &gemm->bias, batch, bias));
        for (int64_t i = 0; i < count_of(spare); i++) {
            result[i] += bias.values[i % gemm->m];
        }
    }
    return CUDA_SUCCESS;
}

/* The maximum is that of the values before they are scaled. */
static CUresult write_scaled(const struct product *product, const struct matrix *matrix,
                             int64_t batch, double scale, double *maximum, struct dense spare)
{
    for (int64_t i = 0; i < count_of(spare); i++) {
        double value = product->result.values[i];
        *maximum = fabs(value) > *maximum ? fabs(value) : *maximum;
        spare.values[i] = value * scale;
    }
    return matrix_write(product->memory, matrix, batch, spare);
}

/* An activation saves its input, and a gradient reads that into the spare matrix. */
static CUresult use_auxiliary(struct product *product, int64_t batch, struct dense spare)
{
    const struct matrix *auxiliary = &product->gemm->auxiliary;
    switch (auxiliary->address != NULL ? product->gemm->activation : ACTIVATION_NONE) {
    case ACTIVATION_RELU:
        return mask_write(product->memory, auxiliary, batch, product->result);
    case ACTIVATION_GELU:
        return write_scaled(product, auxiliary, batch, product->auxiliary_scale,
                            &product->auxiliary_maximum, spare);
    case ACTIVATION_RELU_GRADIENT:
        return mask_read(product->memory, auxiliary, batch, spare);
    case ACTIVATION_GELU_GRADIENT:
        return matrix_read(product->memory, auxiliary, batch, spare);
    default:
        return CUDA_SUCCESS;
    }
}

/* Sums each row of A or D, or each column of B. */
static CUresult write_bias_gradient(const struct product *product, int64_t batch,
                                    struct dense summed, bool sums_columns)
{
    struct dense sums = dense_create(sums_columns ? summed.columns : summed.rows, 1);
    for (int64_t i = 0; i < count_of(summed); i++) {
        sums.values[sums_columns ? i / summed.rows : i % summed.rows] += summed.values[i];
    }
    CUresult result = matrix_write(product->memory, &product->gemm->bias, batch, sums);
    free(sums.values);
    return result;
}

static CUresult finish(struct product *product, int64_t batch, struct dense spare)
{
    const struct gemm *gemm = product->gemm;
    double *result = product->result.values;
    TRY(add_terms(product, batch, spare));
    TRY(use_auxiliary(product, batch, spare));
    for (int64_t i = 0; i < count_of(spare); i++) {
        result[i] = activate(gemm->activation, result[i], spare.values[i]);
    }
    TRY(write_scaled(product, &gemm->d, batch, product->d_scale, &product->d_maximum, spare));
    switch (gemm->bias_use) {
    case BIAS_GRADIENT_OF_A:
        return write_bias_gradient(product, batch, product->a, false);
    case BIAS_GRADIENT_OF_B:
        return write_bias_gradient(product, batch, product->b, true);
    case BIAS_GRADIENT_OF_D:
        return write_bias_gradient(product, batch, product->result, false);
    default:
        return CUDA_SUCCESS;
    }
}

CUresult epilogue_run(struct product *product, int64_t batch)
{
    struct dense spare = dense_create(product->gemm->m, product->gemm->n);
    CUresult result = finish(product, batch, spare);
    free(spare.values);
    return result;
}

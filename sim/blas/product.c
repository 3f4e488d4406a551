#include "sim/blas/product.h"

#include <stdlib.h>

static bool is_double(const struct gemm *gemm)
{
    return gemm->scale_type == CUDA_R_64F;
}

/* One column of A B, over a stretch of k. Only fp64 sums in fp64. */
static void multiply_column(const struct product *product, const double *b, int64_t first,
                            int64_t end, float *restrict sums, double *restrict column)
{
    const double *a = product->a.values;
    bool sums_doubles = is_double(product->gemm);
    int64_t m = product->gemm->m;
    for (int64_t i = 0; i < m; i++) {
        sums[i] = 0;
        column[i] = 0;
    }
    for (int64_t p = first; p < end; p++) {
        if (sums_doubles) {
            for (int64_t i = 0; i < m; i++) {
                column[i] += a[p * m + i] * b[p];
            }
        } else {
            for (int64_t i = 0; i < m; i++) {
                sums[i] += (float)(a[p * m + i] * b[p]);
            }
        }
    }
    for (int64_t i = 0; i < m && !sums_doubles; i++) {
        column[i] = sums[i];
    }
}

static void multiply(const struct product *product, int64_t first, int64_t end)
{
    const struct gemm *gemm = product->gemm;
    float *sums = sim_allocate((size_t)gemm->m * sizeof *sums);
    for (int64_t j = 0; j < gemm->n; j++) {
        multiply_column(product, &product->b.values[j * gemm->k], first, end, sums,
                        &product->result.values[j * gemm->m]);
    }
    free(sums);
}

/* As in any BLAS, a scale of zero means that its operands are not read. */
static CUresult read_inputs(const struct product *product, int64_t batch)
{
    const struct gemm *gemm = product->gemm;
    if (product->alpha != 0 || gemm->bias_use == BIAS_GRADIENT_OF_A ||
        gemm->bias_use == BIAS_GRADIENT_OF_B) {
        TRY(matrix_read(product->memory, &gemm->a, batch, product->a));
        TRY(matrix_read(product->memory, &gemm->b, batch, product->b));
    }
    return CUDA_SUCCESS;
}

/* With no address, this and the next do nothing. */
static CUresult read_scalar(const struct product *product, const void *address, double *value)
{
    struct matrix scalar = {.address = address, .type = product->gemm->scale_type};
    return address != NULL ? matrix_read(product->memory, &scalar, 0, (struct dense){1, 1, value})
                           : CUDA_SUCCESS;
}

static CUresult write_scalar(const struct product *product, const void *address, double value)
{
    struct matrix scalar = {.address = address, .type = product->gemm->scale_type};
    return address != NULL ? matrix_write(product->memory, &scalar, 0, (struct dense){1, 1, &value})
                           : CUDA_SUCCESS;
}

static CUresult read_scales(struct product *product)
{
    const struct gemm *gemm = product->gemm;
    double a_scale = 1;
    double b_scale = 1;
    if (gemm->are_scales_on_device) {
        TRY(read_scalar(product, gemm->alpha, &product->alpha));
        TRY(read_scalar(product, gemm->beta, &product->beta));
    }
    TRY(read_scalar(product, gemm->a_scale, &a_scale));
    TRY(read_scalar(product, gemm->b_scale, &b_scale));
    product->input_scale = a_scale * b_scale;
    TRY(read_scalar(product, gemm->d_scale, &product->d_scale));
    return read_scalar(product, gemm->auxiliary_scale, &product->auxiliary_scale);
}

static CUresult write_maxima(const struct product *product)
{
    TRY(write_scalar(product, product->gemm->d_maximum, product->d_maximum));
    return write_scalar(product, product->gemm->auxiliary_maximum, product->auxiliary_maximum);
}

static CUresult run(CUresult (*compute)(struct product *), const struct gemm *gemm,
                    const struct device_memory *memory)
{
    struct product product = {
        .gemm = gemm,
        .memory = memory,
        .alpha = gemm->host_alpha,
        .beta = gemm->host_beta,
        .d_scale = 1,
        .auxiliary_scale = 1,
    };
    TRY(read_scales(&product));
    product.a = dense_create(gemm->m, gemm->k);
    product.b = dense_create(gemm->k, gemm->n);
    product.result = dense_create(gemm->m, gemm->n);
    CUresult result = compute(&product);
    free(product.a.values);
    free(product.b.values);
    free(product.result.values);
    return result;
}

static CUresult count_tiles(const struct product *product)
{
    const struct gemm *gemm = product->gemm;
    uint32_t *count = product->memory->resolve_scratch(gemm->workspace, sizeof *count, true);
    if (count == NULL) {
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    }
    *count += (uint32_t)gemm->batch_count;
    return CUDA_SUCCESS;
}

static CUresult compute_whole(struct product *product)
{
    const struct gemm *gemm = product->gemm;
    if (gemm->workspace_size > 0) {
        TRY(count_tiles(product));
    }
    for (int64_t batch = 0; batch < gemm->batch_count; batch++) {
        TRY(read_inputs(product, batch));
        multiply(product, 0, gemm->k);
        TRY(epilogue_run(product, batch));
    }
    return write_maxima(product);
}

size_t product_partial_size(const struct gemm *gemm)
{
    size_t size = is_double(gemm) ? sizeof(double) : sizeof(float);
    return SPLIT_COUNT * (size_t)gemm->m * (size_t)gemm->n * size;
}

static void *find_partial_sums(const struct product *product, bool is_write)
{
    const struct gemm *gemm = product->gemm;
    return product->memory->resolve_scratch(gemm->workspace, product_partial_size(gemm), is_write);
}

static CUresult compute_parts(struct product *product)
{
    const struct gemm *gemm = product->gemm;
    int64_t count = gemm->m * gemm->n;
    void *sums = find_partial_sums(product, true);
    if (sums == NULL) {
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    }
    TRY(read_inputs(product, 0));
    for (int64_t part = 0; part < SPLIT_COUNT; part++) {
        multiply(product, gemm->k * part / SPLIT_COUNT, gemm->k * (part + 1) / SPLIT_COUNT);
        for (int64_t i = 0; i < count; i++) {
            if (is_double(gemm)) {
                ((double *)sums)[part * count + i] = product->result.values[i];
            } else {
                ((float *)sums)[part * count + i] = (float)product->result.values[i];
            }
        }
    }
    return CUDA_SUCCESS;
}

static CUresult compute_reduction(struct product *product)
{
    const struct gemm *gemm = product->gemm;
    int64_t count = gemm->m * gemm->n;
    const void *sums = find_partial_sums(product, false);
    if (sums == NULL) {
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    }
    for (int64_t part = 0; part < SPLIT_COUNT; part++) {
        for (int64_t i = 0; i < count; i++) {
            double *total = &product->result.values[i];
            if (is_double(gemm)) {
                *total += ((const double *)sums)[part * count + i];
            } else {
                *total = (float)*total + ((const float *)sums)[part * count + i];
            }
        }
    }
    TRY(epilogue_run(product, 0));
    return write_maxima(product);
}

CUresult product_run_whole(const struct gemm *gemm, const struct device_memory *memory)
{
    return run(compute_whole, gemm, memory);
}

CUresult product_run_parts(const struct gemm *gemm, const struct device_memory *memory)
{
    return run(compute_parts, gemm, memory);
}

CUresult product_run_reduction(const struct gemm *gemm, const struct device_memory *memory)
{
    return run(compute_reduction, gemm, memory);
}

/* What a product's kernels compute. */
#ifndef SIM_BLAS_PRODUCT_H
#define SIM_BLAS_PRODUCT_H

#include "sim/blas/gemm.h"

enum {
    SPLIT_COUNT = 2
};

/* One kernel's run. */
struct product {
    const struct gemm *gemm;
    const struct device_memory *memory;
    double alpha;
    double beta;
    double input_scale; /* of A and B together */
    double d_scale;
    double auxiliary_scale;
    double d_maximum;
    double auxiliary_maximum;
    struct dense a;
    struct dense b;
    struct dense result;
};

/* product.c */

/* Of the partial sums that a product split along k keeps in its workspace. */
size_t product_partial_size(const struct gemm *gemm);

/* With a workspace, it counts its tiles in the first word there. */
CUresult product_run_whole(const struct gemm *gemm, const struct device_memory *memory);
/* The two kernels of a split product. */
CUresult product_run_parts(const struct gemm *gemm, const struct device_memory *memory);
CUresult product_run_reduction(const struct gemm *gemm, const struct device_memory *memory);

/* epilogue.c. Turns the result, which holds A B, into a batch entry's outputs. */
CUresult epilogue_run(struct product *product, int64_t batch);

#endif

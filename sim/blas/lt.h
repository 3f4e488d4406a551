/* cuBLASLt's descriptors. Each fits the opaque structure that a caller may supply. */
#ifndef SIM_BLAS_LT_H
#define SIM_BLAS_LT_H

#include "sim/blas/gemm.h"

struct lt_layout {
    uint32_t type;
    int32_t order;
    uint64_t rows;
    uint64_t columns;
    int64_t leading;
    int32_t batch_count;
    uint32_t batch_mode;
    int64_t batch_step;
    int64_t plane_offset;
};

struct lt_operation {
    int32_t compute_type;
    int32_t scale_type;
    int32_t pointer_mode;
    int32_t a_operation;
    int32_t b_operation;
    int32_t c_operation;
    uint32_t epilogue;
    int32_t bias_type; /* -1: that of D */
    const void *bias;
    int64_t bias_batch_step;
    int32_t multiprocessor_target;
    int8_t fast_accumulation;
    const void *a_scale;
    const void *b_scale;
    const void *d_scale;
    const void *d_maximum;
    const void *auxiliary;
    int64_t auxiliary_leading;
    int64_t auxiliary_batch_step;
    int32_t auxiliary_type; /* -1: that of D */
    const void *auxiliary_scale;
    const void *auxiliary_maximum;
    /* These can be set and read back, but a product that uses one is refused. */
    int32_t a_scale_mode;
    int32_t b_scale_mode;
    const void *c_scale;
};

#endif

/* The one operation behind cuBLAS and cuBLASLt: D = activation(alpha A B + beta C + bias). */
#ifndef SIM_BLAS_GEMM_H
#define SIM_BLAS_GEMM_H

#include "sim/blas/matrix.h"
#include "sim/client/client.h"

#include <cublasLt.h>
#include <cublas_v2.h>

#define REQUIRE(condition) TRY((condition) ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE)

extern const struct status_name status_names[];

enum routine {
    ROUTINE_GEMM,
    ROUTINE_GEMV,
    ROUTINE_DOT,
};

enum activation {
    ACTIVATION_NONE,
    ACTIVATION_RELU,
    ACTIVATION_GELU,
    ACTIVATION_RELU_GRADIENT,
    ACTIVATION_GELU_GRADIENT,
};

enum bias_use {
    BIAS_UNUSED,
    BIAS_ADDED,
    BIAS_GRADIENT_OF_A,
    BIAS_GRADIENT_OF_B,
    BIAS_GRADIENT_OF_D,
};

/* The kernels take this by value. */
struct gemm {
    const char *name;
    enum routine routine;
    int64_t m;
    int64_t n;
    int64_t k;
    int64_t batch_count;
    struct matrix a;
    struct matrix b;
    struct matrix c;
    struct matrix d;
    struct matrix bias;
    enum bias_use bias_use;
    enum activation activation;
    /* The activation's input, as a mask for ReLU, which its gradient reads. May be absent. */
    struct matrix auxiliary;
    const void *alpha;
    const void *beta;
    double host_alpha;
    double host_beta;
    cudaDataType scale_type;
    bool are_scales_on_device;
    bool takes_narrow_types;
    /* For 8-bit inputs: floats on the device. Each may be NULL. */
    const void *a_scale;
    const void *b_scale;
    const void *d_scale;
    const void *auxiliary_scale;
    const void *d_maximum;
    const void *auxiliary_maximum;
    CUdeviceptr workspace;
    size_t workspace_size;
};

/* gemm.c */

/* The type of alpha and beta for a compute type. */
cudaDataType gemm_scale_type(cublasComputeType_t compute_type);
cublasStatus_t gemm_enqueue(struct gemm *gemm, cudaStream_t stream);
/* Says what is missing, and returns CUBLAS_STATUS_NOT_SUPPORTED. */
cublasStatus_t blas_not_supported(const char *function, const char *what);

/* launch.c */

/* How much of a workspace of that size the product would use. */
size_t gemm_workspace_use(const struct gemm *gemm, size_t available);
CUresult gemm_launch(const struct gemm *gemm, cudaStream_t stream);

#endif

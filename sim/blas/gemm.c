/* The checks that cuBLAS and cuBLASLt share. */
#include "sim/blas/gemm.h"

cudaDataType gemm_scale_type(cublasComputeType_t compute_type)
{
    switch (compute_type) {
    case CUBLAS_COMPUTE_16F:
    case CUBLAS_COMPUTE_16F_PEDANTIC:
        return CUDA_R_16F;
    case CUBLAS_COMPUTE_64F:
    case CUBLAS_COMPUTE_64F_PEDANTIC:
        return CUDA_R_64F;
    case CUBLAS_COMPUTE_32I:
    case CUBLAS_COMPUTE_32I_PEDANTIC:
        return CUDA_R_32I;
    default:
        return CUDA_R_32F;
    }
}

cublasStatus_t blas_not_supported(const char *function, const char *what)
{
    sim_say("%s with %s is not implemented by the simulator", function, what);
    return CUBLAS_STATUS_NOT_SUPPORTED;
}

static bool is_narrow(const struct matrix *matrix)
{
    return float_size(float_type_of(matrix->type)) == 1;
}

static cublasStatus_t check_narrow_types(const struct gemm *gemm)
{
    bool is_listed = gemm->takes_narrow_types && is_narrow(&gemm->a) && is_narrow(&gemm->b) &&
                     (gemm->a.type == CUDA_R_8F_E4M3 || gemm->b.type == CUDA_R_8F_E4M3) &&
                     gemm->scale_type == CUDA_R_32F && !is_narrow(&gemm->c);
    REQUIRE(gemm->d_maximum == NULL || is_narrow(&gemm->d));
    REQUIRE((gemm->auxiliary_maximum == NULL && gemm->auxiliary_scale == NULL) ||
            is_narrow(&gemm->auxiliary));
    return is_listed ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_SUPPORTED;
}

static cublasStatus_t check_types(const struct gemm *gemm)
{
    /* An operand that is absent has the type 0, which is fp32. */
    cudaDataType types[] = {gemm->a.type,    gemm->b.type,         gemm->c.type,    gemm->d.type,
                            gemm->bias.type, gemm->auxiliary.type, gemm->scale_type};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (float_type_of(types[i]) == FLOAT_NONE) {
            return blas_not_supported(gemm->name, "complex or integer elements");
        }
    }
    if (is_narrow(&gemm->a) || is_narrow(&gemm->b)) {
        return check_narrow_types(gemm);
    }
    REQUIRE(gemm->a_scale == NULL && gemm->b_scale == NULL && gemm->d_scale == NULL);
    REQUIRE(gemm->auxiliary_scale == NULL && gemm->auxiliary_maximum == NULL);
    REQUIRE(gemm->d_maximum == NULL);
    bool is_double = gemm->a.type == CUDA_R_64F;
    bool is_listed = gemm->a.type == gemm->b.type &&
                     is_double == (gemm->scale_type == CUDA_R_64F) &&
                     (gemm->d.type == gemm->a.type || (gemm->d.type == CUDA_R_32F && !is_double));
    return is_listed ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t gemm_enqueue(struct gemm *gemm, cudaStream_t stream)
{
    REQUIRE(gemm->m >= 0 && gemm->n >= 0 && gemm->k >= 0 && gemm->batch_count >= 0);
    REQUIRE(gemm->alpha != NULL && gemm->beta != NULL);
    TRY(check_types(gemm));
    if (gemm->m == 0 || gemm->n == 0 || gemm->batch_count == 0) {
        return CUBLAS_STATUS_SUCCESS;
    }
    if (client_bind_context() != CUDA_SUCCESS) {
        return CUBLAS_STATUS_NOT_INITIALIZED;
    }
    if (!gemm->are_scales_on_device) {
        gemm->host_alpha = float_load(float_type_of(gemm->scale_type), gemm->alpha);
        gemm->host_beta = float_load(float_type_of(gemm->scale_type), gemm->beta);
    }
    return gemm_launch(gemm, stream) == CUDA_SUCCESS ? CUBLAS_STATUS_SUCCESS
                                                     : CUBLAS_STATUS_EXECUTION_FAILED;
}

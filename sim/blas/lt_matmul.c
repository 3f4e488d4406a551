#include "sim/blas/lt.h"

#include <stdlib.h>

enum {
    MASK_STEP_MULTIPLE = 128,
    AUXILIARY_STEP_MULTIPLE = 8,
    WORKSPACE_ALIGNMENT = 16,
};

static const char MATMUL[] = "cublasLtMatmul";

static const struct epilogue {
    cublasLtEpilogue_t value;
    enum activation activation;
    enum bias_use bias_use;
    bool has_auxiliary;
} EPILOGUES[] = {
    {CUBLASLT_EPILOGUE_DEFAULT, ACTIVATION_NONE, BIAS_UNUSED, false},
    {CUBLASLT_EPILOGUE_BIAS, ACTIVATION_NONE, BIAS_ADDED, false},
    {CUBLASLT_EPILOGUE_BGRADA, ACTIVATION_NONE, BIAS_GRADIENT_OF_A, false},
    {CUBLASLT_EPILOGUE_BGRADB, ACTIVATION_NONE, BIAS_GRADIENT_OF_B, false},
    {CUBLASLT_EPILOGUE_RELU, ACTIVATION_RELU, BIAS_UNUSED, false},
    {CUBLASLT_EPILOGUE_RELU_BIAS, ACTIVATION_RELU, BIAS_ADDED, false},
    {CUBLASLT_EPILOGUE_RELU_AUX, ACTIVATION_RELU, BIAS_UNUSED, true},
    {CUBLASLT_EPILOGUE_RELU_AUX_BIAS, ACTIVATION_RELU, BIAS_ADDED, true},
    {CUBLASLT_EPILOGUE_DRELU, ACTIVATION_RELU_GRADIENT, BIAS_UNUSED, true},
    {CUBLASLT_EPILOGUE_DRELU_BGRAD, ACTIVATION_RELU_GRADIENT, BIAS_GRADIENT_OF_D, true},
    {CUBLASLT_EPILOGUE_GELU, ACTIVATION_GELU, BIAS_UNUSED, false},
    {CUBLASLT_EPILOGUE_GELU_BIAS, ACTIVATION_GELU, BIAS_ADDED, false},
    {CUBLASLT_EPILOGUE_GELU_AUX, ACTIVATION_GELU, BIAS_UNUSED, true},
    {CUBLASLT_EPILOGUE_GELU_AUX_BIAS, ACTIVATION_GELU, BIAS_ADDED, true},
    {CUBLASLT_EPILOGUE_DGELU, ACTIVATION_GELU_GRADIENT, BIAS_UNUSED, true},
    {CUBLASLT_EPILOGUE_DGELU_BGRAD, ACTIVATION_GELU_GRADIENT, BIAS_GRADIENT_OF_D, true},
};

/* A handle holds nothing, and a cuBLAS handle may stand in for one. */
cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle)
{
    REQUIRE(handle != NULL);
    if (client_bind_context() != CUDA_SUCCESS) {
        return CUBLAS_STATUS_NOT_INITIALIZED;
    }
    *handle = sim_allocate(1);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle)
{
    free(handle);
    return CUBLAS_STATUS_SUCCESS;
}

size_t cublasLtGetVersion(void)
{
    return CUBLAS_VERSION;
}

size_t cublasLtGetCudartVersion(void)
{
    return CUDA_VERSION;
}

const char *cublasLtGetStatusName(cublasStatus_t status)
{
    const struct status_name *found = sim_find_status(status_names, (int)status);
    return found != NULL ? found->name : "unrecognized status";
}

const char *cublasLtGetStatusString(cublasStatus_t status)
{
    const struct status_name *found = sim_find_status(status_names, (int)status);
    return found != NULL ? found->words : "unrecognized status";
}

/* Checks that the layout, after the operation, has the shape that the product needs. */
static cublasStatus_t describe(const struct gemm *gemm, cublasLtMatrixLayout_t descriptor,
                               int32_t operation, int64_t rows, int64_t columns,
                               struct matrix *matrix)
{
    const struct lt_layout *layout = (const struct lt_layout *)descriptor;
    bool is_transposed = operation != CUBLAS_OP_N;
    bool is_row_major = layout->order == CUBLASLT_ORDER_ROW;
    if (!is_row_major && layout->order != CUBLASLT_ORDER_COL) {
        return blas_not_supported(MATMUL, "a tiled layout");
    }
    REQUIRE(layout->rows == (uint64_t)(is_transposed ? columns : rows));
    REQUIRE(layout->columns == (uint64_t)(is_transposed ? rows : columns));
    REQUIRE(layout->leading >= (int64_t)(is_row_major ? layout->columns : layout->rows));
    REQUIRE(layout->batch_count == gemm->batch_count);
    matrix->type = (cudaDataType)layout->type;
    matrix->row_step = is_row_major != is_transposed ? layout->leading : 1;
    matrix->column_step = is_row_major != is_transposed ? 1 : layout->leading;
    matrix->batch_step = layout->batch_step;
    matrix->is_pointer_array = layout->batch_mode != 0;
    return CUBLAS_STATUS_SUCCESS;
}

static const struct epilogue *find_epilogue(uint32_t value)
{
    for (size_t i = 0; i < COUNT_OF(EPILOGUES); i++) {
        if (EPILOGUES[i].value == value) {
            return &EPILOGUES[i];
        }
    }
    return NULL;
}

static cublasStatus_t describe_auxiliary(const struct lt_operation *operation, struct gemm *gemm)
{
    bool is_mask =
        gemm->activation == ACTIVATION_RELU || gemm->activation == ACTIVATION_RELU_GRADIENT;
    int64_t multiple = is_mask ? MASK_STEP_MULTIPLE : AUXILIARY_STEP_MULTIPLE;
    REQUIRE(operation->auxiliary_leading >= gemm->m);
    REQUIRE(operation->auxiliary_leading % multiple == 0);
    REQUIRE(operation->auxiliary_batch_step % multiple == 0);
    int32_t type = operation->auxiliary_type;
    gemm->auxiliary = (struct matrix){
        .address = operation->auxiliary,
        .type = type >= 0 ? (cudaDataType)type : gemm->d.type,
        .row_step = 1,
        .column_step = operation->auxiliary_leading,
        .batch_step = operation->auxiliary_batch_step,
    };
    gemm->auxiliary_scale = operation->auxiliary_scale;
    gemm->auxiliary_maximum = operation->auxiliary_maximum;
    return CUBLAS_STATUS_SUCCESS;
}

static cudaDataType bias_type_of(const struct lt_operation *operation, const struct gemm *gemm)
{
    if (operation->bias_type >= 0) {
        return (cudaDataType)operation->bias_type;
    }
    if (float_size(float_type_of(gemm->a.type)) == 1) {
        return gemm->c.type == CUDA_R_16F ? CUDA_R_16F : CUDA_R_16BF;
    }
    return gemm->d.type;
}

static cublasStatus_t describe_epilogue(const struct lt_operation *operation, struct gemm *gemm)
{
    const struct epilogue *epilogue = find_epilogue(operation->epilogue);
    REQUIRE(epilogue != NULL);
    gemm->activation = epilogue->activation;
    gemm->bias_use = epilogue->bias_use;
    if (epilogue->bias_use != BIAS_UNUSED) {
        gemm->bias = (struct matrix){
            .address = operation->bias,
            .type = bias_type_of(operation, gemm),
            .row_step = 1,
            .batch_step = operation->bias_batch_step,
        };
    }
    return epilogue->has_auxiliary ? describe_auxiliary(operation, gemm) : CUBLAS_STATUS_SUCCESS;
}

/* Fills in all but the addresses of the matrices and scales. */
static cublasStatus_t describe_product(cublasLtHandle_t handle, cublasLtMatmulDesc_t descriptor,
                                       cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                       cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                       struct gemm *gemm)
{
    if (handle == NULL) {
        return CUBLAS_STATUS_NOT_INITIALIZED;
    }
    REQUIRE(descriptor != NULL && a != NULL && b != NULL && c != NULL && d != NULL);
    const struct lt_operation *operation = (const struct lt_operation *)descriptor;
    const struct lt_layout *left = (const struct lt_layout *)a;
    const struct lt_layout *output = (const struct lt_layout *)d;
    if (operation->pointer_mode > CUBLASLT_POINTER_MODE_DEVICE || operation->a_scale_mode != 0 ||
        operation->b_scale_mode != 0 || operation->c_scale != NULL) {
        return blas_not_supported(MATMUL, "scaling vectors or a scaled C");
    }
    *gemm = (struct gemm){
        .name = MATMUL,
        .m = (int64_t)output->rows,
        .n = (int64_t)output->columns,
        .k = (int64_t)(operation->a_operation == CUBLAS_OP_N ? left->columns : left->rows),
        .batch_count = output->batch_count,
        .scale_type = (cudaDataType)operation->scale_type,
        .are_scales_on_device = operation->pointer_mode == CUBLASLT_POINTER_MODE_DEVICE,
        .takes_narrow_types = true,
        .a_scale = operation->a_scale,
        .b_scale = operation->b_scale,
        .d_scale = operation->d_scale,
        .d_maximum = operation->d_maximum,
    };
    TRY(describe(gemm, a, operation->a_operation, gemm->m, gemm->k, &gemm->a));
    TRY(describe(gemm, b, operation->b_operation, gemm->k, gemm->n, &gemm->b));
    TRY(describe(gemm, c, operation->c_operation, gemm->m, gemm->n, &gemm->c));
    TRY(describe(gemm, d, CUBLAS_OP_N, gemm->m, gemm->n, &gemm->d));
    return describe_epilogue(operation, gemm);
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle,
                                              cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int requested,
                                              cublasLtMatmulHeuristicResult_t results[],
                                              int *returned)
{
    struct gemm gemm = {0};
    REQUIRE(preference != NULL && requested > 0 && results != NULL && returned != NULL);
    *returned = 0;
    TRY(describe_product(handle, operation, a, b, c, d, &gemm));
    uint64_t allowed = 0;
    TRY(cublasLtMatmulPreferenceGetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                             &allowed, sizeof allowed, NULL));
    results[0] =
        (cublasLtMatmulHeuristicResult_t){.workspaceSize = gemm_workspace_use(&gemm, allowed),
                                          .state = CUBLAS_STATUS_SUCCESS,
                                          .wavesCount = 1};
    *returned = 1;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                              const void *alpha, const void *a, cublasLtMatrixLayout_t a_layout,
                              const void *b, cublasLtMatrixLayout_t b_layout, const void *beta,
                              const void *c, cublasLtMatrixLayout_t c_layout, void *d,
                              cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t *algorithm, void *workspace,
                              size_t workspace_size, cudaStream_t stream)
{
    struct gemm gemm = {0};
    (void)algorithm;
    REQUIRE(workspace != NULL || workspace_size == 0);
    REQUIRE((uintptr_t)workspace % WORKSPACE_ALIGNMENT == 0);
    TRY(describe_product(handle, operation, a_layout, b_layout, c_layout, d_layout, &gemm));
    REQUIRE(gemm.bias_use == BIAS_UNUSED || gemm.bias.address != NULL);
    REQUIRE(gemm.auxiliary.column_step == 0 || gemm.auxiliary.address != NULL);
    gemm.workspace = (CUdeviceptr)workspace;
    gemm.workspace_size = workspace_size;
    gemm.alpha = alpha;
    gemm.beta = beta;
    gemm.a.address = a;
    gemm.b.address = b;
    gemm.c.address = c;
    gemm.d.address = d;
    return gemm_enqueue(&gemm, stream);
}

/* cuBLAS's real GEMMs, matrix-vector products and dot products. */
#include "sim/blas/handle.h"

/* An operand as the caller gives it. */
struct operand {
    const void *address;
    cudaDataType type;
    int leading;
    cublasOperation_t operation;
    long long batch_step;
};

struct product {
    const char *name;
    int m;
    int n;
    int k;
    const void *alpha;
    struct operand a;
    struct operand b;
    const void *beta;
    struct operand c;
    cudaDataType scale_type;
    int batch_count;
    bool has_pointer_arrays;
};

/* Rows and columns are counted after the operation. */
static cublasStatus_t describe(const struct product *product, const struct operand *operand,
                               int rows, int columns, struct matrix *matrix)
{
    bool is_transposed = operand->operation != CUBLAS_OP_N;
    REQUIRE((unsigned)operand->operation <= CUBLAS_OP_C);
    REQUIRE(operand->leading >= 1 && operand->leading >= (is_transposed ? columns : rows));
    *matrix = (struct matrix){
        .address = operand->address,
        .type = operand->type,
        .row_step = is_transposed ? operand->leading : 1,
        .column_step = is_transposed ? 1 : operand->leading,
        .batch_step = operand->batch_step,
        .is_pointer_array = product->has_pointer_arrays,
    };
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t multiply(cublasHandle_t handle, struct product product)
{
    REQUIRE_HANDLE(handle);
    struct gemm gemm = {
        .name = product.name,
        .m = product.m,
        .n = product.n,
        .k = product.k,
        .batch_count = product.batch_count,
        .alpha = product.alpha,
        .beta = product.beta,
        .scale_type = product.scale_type,
        .are_scales_on_device = handle->pointer_mode == CUBLAS_POINTER_MODE_DEVICE,
        .workspace = handle->workspace,
        .workspace_size = handle->workspace_size,
    };
    TRY(describe(&product, &product.a, product.m, product.k, &gemm.a));
    TRY(describe(&product, &product.b, product.k, product.n, &gemm.b));
    TRY(describe(&product, &product.c, product.m, product.n, &gemm.c));
    gemm.d = gemm.c;
    return gemm_enqueue(&gemm, handle->stream);
}

/* Every GEMM names its parameters alike; this gathers them. The rest are more members. */
#define PRODUCT(A_TYPE, B_TYPE, C_TYPE, SCALE_TYPE, ...)                                        \
    (struct product)                                                                            \
    {                                                                                           \
        .name = __func__, .m = m, .n = n, .k = k, .alpha = alpha, .beta = beta, .a.address = a, \
        .a.type = (A_TYPE), .a.leading = lda, .a.operation = a_operation, .b.address = b,       \
        .b.type = (B_TYPE), .b.leading = ldb, .b.operation = b_operation, .c.address = c,       \
        .c.type = (C_TYPE), .c.leading = ldc, .scale_type = (SCALE_TYPE), __VA_ARGS__           \
    }

#define SINGLE .batch_count = 1
#define POINTER_ARRAYS .batch_count = batch_count, .has_pointer_arrays = true
#define STRIDED                                                                 \
    .batch_count = batch_count, .a.batch_step = a_step, .b.batch_step = b_step, \
    .c.batch_step = c_step

#define SHAPE_PARAMETERS                                                                        \
    cublasHandle_t handle, cublasOperation_t a_operation, cublasOperation_t b_operation, int m, \
        int n, int k

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define DEFINE_GEMMS(LETTER, T, TYPE)                                                          \
    cublasStatus_t cublas##LETTER##gemm(SHAPE_PARAMETERS, const T *alpha, const T *a, int lda, \
                                        const T *b, int ldb, const T *beta, T *c, int ldc)     \
    {                                                                                          \
        return multiply(handle, PRODUCT(TYPE, TYPE, TYPE, TYPE, SINGLE));                      \
    }                                                                                          \
    cublasStatus_t cublas##LETTER##gemmBatched(                                                \
        SHAPE_PARAMETERS, const T *alpha, const T *const a[], int lda, const T *const b[],     \
        int ldb, const T *beta, T *const c[], int ldc, int batch_count)                        \
    {                                                                                          \
        return multiply(handle, PRODUCT(TYPE, TYPE, TYPE, TYPE, POINTER_ARRAYS));              \
    }                                                                                          \
    cublasStatus_t cublas##LETTER##gemmStridedBatched(                                         \
        SHAPE_PARAMETERS, const T *alpha, const T *a, int lda, long long a_step, const T *b,   \
        int ldb, long long b_step, const T *beta, T *c, int ldc, long long c_step,             \
        int batch_count)                                                                       \
    {                                                                                          \
        return multiply(handle, PRODUCT(TYPE, TYPE, TYPE, TYPE, STRIDED));                     \
    }
// NOLINTEND(bugprone-macro-parentheses)

DEFINE_GEMMS(S, float, CUDA_R_32F)
DEFINE_GEMMS(D, double, CUDA_R_64F)
/* The headers declare the fp16 forms for C++ only. */
DEFINE_GEMMS(H, uint16_t, CUDA_R_16F)

cublasStatus_t cublasSgemmEx(SHAPE_PARAMETERS, const float *alpha, const void *a,
                             cudaDataType a_type, int lda, const void *b, cudaDataType b_type,
                             int ldb, const float *beta, void *c, cudaDataType c_type, int ldc)
{
    return multiply(handle, PRODUCT(a_type, b_type, c_type, CUDA_R_32F, SINGLE));
}

cublasStatus_t cublasGemmEx(SHAPE_PARAMETERS, const void *alpha, const void *a, cudaDataType a_type,
                            int lda, const void *b, cudaDataType b_type, int ldb, const void *beta,
                            void *c, cudaDataType c_type, int ldc, cublasComputeType_t compute_type,
                            cublasGemmAlgo_t algorithm)
{
    (void)algorithm;
    return multiply(handle, PRODUCT(a_type, b_type, c_type, gemm_scale_type(compute_type), SINGLE));
}

cublasStatus_t cublasGemmBatchedEx(SHAPE_PARAMETERS, const void *alpha, const void *const a[],
                                   cudaDataType a_type, int lda, const void *const b[],
                                   cudaDataType b_type, int ldb, const void *beta, void *const c[],
                                   cudaDataType c_type, int ldc, int batch_count,
                                   cublasComputeType_t compute_type, cublasGemmAlgo_t algorithm)
{
    (void)algorithm;
    return multiply(handle,
                    PRODUCT(a_type, b_type, c_type, gemm_scale_type(compute_type), POINTER_ARRAYS));
}

cublasStatus_t cublasGemmStridedBatchedEx(SHAPE_PARAMETERS, const void *alpha, const void *a,
                                          cudaDataType a_type, int lda, long long a_step,
                                          const void *b, cudaDataType b_type, int ldb,
                                          long long b_step, const void *beta, void *c,
                                          cudaDataType c_type, int ldc, long long c_step,
                                          int batch_count, cublasComputeType_t compute_type,
                                          cublasGemmAlgo_t algorithm)
{
    (void)algorithm;
    return multiply(handle,
                    PRODUCT(a_type, b_type, c_type, gemm_scale_type(compute_type), STRIDED));
}

/* A vector as a one-column matrix. With a negative increment it is read from its far end. */
static struct matrix vector(const void *address, cudaDataType type, int length, int increment)
{
    int64_t size = type == CUDA_R_64F ? sizeof(double) : sizeof(float);
    if (type == CUDA_R_16F || type == CUDA_R_16BF) {
        size = sizeof(uint16_t);
    }
    int64_t start = increment < 0 && length > 0 ? (int64_t)(1 - length) * increment : 0;
    return (struct matrix){(const char *)address + start * size, type, .row_step = increment};
}

static cublasStatus_t multiply_vector(const char *name, cublasHandle_t handle, struct operand a,
                                      int rows, int columns, const void *alpha, const void *x,
                                      int x_increment, const void *beta, void *y, int y_increment)
{
    REQUIRE_HANDLE(handle);
    REQUIRE(rows >= 0 && columns >= 0 && x_increment != 0 && y_increment != 0);
    int m = a.operation == CUBLAS_OP_N ? rows : columns;
    int k = a.operation == CUBLAS_OP_N ? columns : rows;
    struct gemm gemm = {
        .name = name,
        .routine = ROUTINE_GEMV,
        .m = k > 0 ? m : 0, /* unlike a GEMM, it leaves y alone when A is empty */
        .n = 1,
        .k = k,
        .batch_count = 1,
        .b = vector(x, a.type, k, x_increment),
        .c = vector(y, a.type, m, y_increment),
        .d = vector(y, a.type, m, y_increment),
        .alpha = alpha,
        .beta = beta,
        .scale_type = a.type,
        .are_scales_on_device = handle->pointer_mode == CUBLAS_POINTER_MODE_DEVICE,
    };
    TRY(describe(&(struct product){0}, &a, m, k, &gemm.a));
    return gemm_enqueue(&gemm, handle->stream);
}

cublasStatus_t cublasSgemv(cublasHandle_t handle, cublasOperation_t operation, int m, int n,
                           const float *alpha, const float *a, int lda, const float *x,
                           int x_increment, const float *beta, float *y, int y_increment)
{
    return multiply_vector(__func__, handle, (struct operand){a, CUDA_R_32F, lda, operation, 0}, m,
                           n, alpha, x, x_increment, beta, y, y_increment);
}

cublasStatus_t cublasDgemv(cublasHandle_t handle, cublasOperation_t operation, int m, int n,
                           const double *alpha, const double *a, int lda, const double *x,
                           int x_increment, const double *beta, double *y, int y_increment)
{
    return multiply_vector(__func__, handle, (struct operand){a, CUDA_R_64F, lda, operation, 0}, m,
                           n, alpha, x, x_increment, beta, y, y_increment);
}

cublasStatus_t cublasDotEx(cublasHandle_t handle, int n, const void *x, cudaDataType x_type,
                           int x_increment, const void *y, cudaDataType y_type, int y_increment,
                           void *result, cudaDataType result_type, cudaDataType execution_type)
{
    static const double double_scales[] = {1, 0};
    static const float float_scales[] = {1, 0};
    REQUIRE_HANDLE(handle);
    bool is_double = execution_type == CUDA_R_64F;
    bool is_on_host = handle->pointer_mode == CUBLAS_POINTER_MODE_HOST;
    struct matrix output = {.address = result, .type = result_type, .is_on_host = is_on_host};
    struct gemm gemm = {
        .name = "cublasDot",
        .routine = ROUTINE_DOT,
        .m = 1,
        .n = 1,
        .k = n > 0 ? n : 0,
        .batch_count = 1,
        .a = vector(x, x_type, n, x_increment),
        .b = vector(y, y_type, n, y_increment),
        .c = output,
        .d = output,
        .alpha = is_double ? (const void *)&double_scales[0] : &float_scales[0],
        .beta = is_double ? (const void *)&double_scales[1] : &float_scales[1],
        .scale_type = is_double ? CUDA_R_64F : CUDA_R_32F,
    };
    gemm.a.column_step = gemm.a.row_step;
    gemm.a.row_step = 0;
    TRY(gemm_enqueue(&gemm, handle->stream));
    if (is_on_host && driver()->cuStreamSynchronize(handle->stream) != CUDA_SUCCESS) {
        return CUBLAS_STATUS_EXECUTION_FAILED;
    }
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSdot(cublasHandle_t handle, int n, const float *x, int x_increment,
                          const float *y, int y_increment, float *result)
{
    return cublasDotEx(handle, n, x, CUDA_R_32F, x_increment, y, CUDA_R_32F, y_increment, result,
                       CUDA_R_32F, CUDA_R_32F);
}

cublasStatus_t cublasDdot(cublasHandle_t handle, int n, const double *x, int x_increment,
                          const double *y, int y_increment, double *result)
{
    return cublasDotEx(handle, n, x, CUDA_R_64F, x_increment, y, CUDA_R_64F, y_increment, result,
                       CUDA_R_64F, CUDA_R_64F);
}

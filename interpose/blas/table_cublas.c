/* The wrapped functions of cuBLAS and cuBLASLt. */
#include "interpose/blas/gemms.h"
#include "interpose/blas/workspaces.h"
#include "interpose/core/wrap.h"

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names.
#define UNCHECKED(function, library, handler, ...) \
    FORWARDER(forward_##function, cublasStatus_t, CUBLAS_STATUS_NOT_SUPPORTED, handler, __VA_ARGS__) \
    EXPORT_FOR_BOTH_MAJORS(function, #function, library, forward_##function, cublasStatus_t, \
                           (.name = #function, .layer = LAYER_LIBRARY), __VA_ARGS__)

#define CHECKED(function, library, handler, ...) \
    CHECK_SIGNATURE(__typeof__(&function), cublasStatus_t, __VA_ARGS__) \
    UNCHECKED(function, library, handler, __VA_ARGS__)

#define SHAPE(index) (cublasHandle_t, handle), (cublasOperation_t, a_operation), \
    (cublasOperation_t, b_operation), (index, m), (index, n), (index, k)

#define GEMM(batches, a_type, a_stride, b_type, b_stride, c_type, c_stride, beta_type) \
    on_gemm(call, handle, (struct gemm){a_operation, b_operation, m, n, k, batches, \
        {a, a_type, lda, a_stride}, {b, b_type, ldb, b_stride}, {c, c_type, ldc, c_stride}, \
        beta, beta_type})

/* The plain, strided and pointer-array forms for one element type and one index type. */
#define TYPED_GEMMS(ROW, plain, strided, batched, T, type, index) \
    ROW(plain, "libcublas.so", GEMM(1, type, 0, type, 0, type, 0, type), \
        SHAPE(index), (const T *, alpha), (const T *, a), (index, lda), (const T *, b), \
        (index, ldb), (const T *, beta), (T *, c), (index, ldc)) \
    ROW(strided, "libcublas.so", GEMM(batches, type, a_stride, type, b_stride, type, c_stride, type), \
        SHAPE(index), (const T *, alpha), (const T *, a), (index, lda), (long long, a_stride), \
        (const T *, b), (index, ldb), (long long, b_stride), (const T *, beta), (T *, c), \
        (index, ldc), (long long, c_stride), (index, batches)) \
    ROW(batched, "libcublas.so", on_gemm_of_pointer_arrays(call, handle), \
        SHAPE(index), (const T *, alpha), (const T *const *, a), (index, lda), \
        (const T *const *, b), (index, ldb), (const T *, beta), (T *const *, c), (index, ldc), \
        (index, batches))

#define GEMMS_OF(ROW, letter, plain_suffix, T, type) \
    TYPED_GEMMS(ROW, cublas##letter##gemm##plain_suffix, cublas##letter##gemmStridedBatched, \
                cublas##letter##gemmBatched, T, type, int) \
    TYPED_GEMMS(ROW, cublas##letter##gemm##plain_suffix##_64, \
                cublas##letter##gemmStridedBatched_64, cublas##letter##gemmBatched_64, T, type, int64_t)

#define MIXED_GEMMS(suffix, index) \
    CHECKED(cublasSgemmEx##suffix, "libcublas.so", GEMM(1, a_type, 0, b_type, 0, c_type, 0, CUDA_R_32F), \
        SHAPE(index), (const float *, alpha), (const void *, a), (cudaDataType, a_type), (index, lda), \
        (const void *, b), (cudaDataType, b_type), (index, ldb), (const float *, beta), \
        (void *, c), (cudaDataType, c_type), (index, ldc)) \
    CHECKED(cublasGemmEx##suffix, "libcublas.so", \
        GEMM(1, a_type, 0, b_type, 0, c_type, 0, scale_type_of(compute_type, c_type)), \
        SHAPE(index), (const void *, alpha), (const void *, a), (cudaDataType, a_type), (index, lda), \
        (const void *, b), (cudaDataType, b_type), (index, ldb), (const void *, beta), \
        (void *, c), (cudaDataType, c_type), (index, ldc), \
        (cublasComputeType_t, compute_type), (cublasGemmAlgo_t, algorithm)) \
    CHECKED(cublasGemmStridedBatchedEx##suffix, "libcublas.so", \
        GEMM(batches, a_type, a_stride, b_type, b_stride, c_type, c_stride, \
             scale_type_of(compute_type, c_type)), \
        SHAPE(index), (const void *, alpha), \
        (const void *, a), (cudaDataType, a_type), (index, lda), (long long, a_stride), \
        (const void *, b), (cudaDataType, b_type), (index, ldb), (long long, b_stride), \
        (const void *, beta), (void *, c), (cudaDataType, c_type), (index, ldc), (long long, c_stride), \
        (index, batches), (cublasComputeType_t, compute_type), (cublasGemmAlgo_t, algorithm)) \
    CHECKED(cublasGemmBatchedEx##suffix, "libcublas.so", on_gemm_of_pointer_arrays(call, handle), \
        SHAPE(index), (const void *, alpha), (const void *const *, a), (cudaDataType, a_type), \
        (index, lda), (const void *const *, b), (cudaDataType, b_type), (index, ldb), \
        (const void *, beta), (void *const *, c), (cudaDataType, c_type), (index, ldc), \
        (index, batches), (cublasComputeType_t, compute_type), (cublasGemmAlgo_t, algorithm))

#define VECTOR(data, type, increment) ((struct matrix){data, type, increment, 0})

#define GEMV(function, T, type) \
    CHECKED(function, "libcublas.so", \
        on_gemv(call, handle, (struct gemv){operation, m, n, {a, type, lda, 0}, \
                                            VECTOR(x, type, incx), VECTOR(y, type, incy), beta}), \
        (cublasHandle_t, handle), (cublasOperation_t, operation), (int, m), (int, n), \
        (const T *, alpha), (const T *, a), (int, lda), (const T *, x), (int, incx), \
        (const T *, beta), (T *, y), (int, incy))

#define DOT_OF(x_type, y_type, result_type) \
    on_dot(call, handle, n, VECTOR(x, x_type, incx), VECTOR(y, y_type, incy), \
           VECTOR(result, result_type, 1))

#define DOT(function, T, type) \
    CHECKED(function, "libcublas.so", DOT_OF(type, type, type), (cublasHandle_t, handle), (int, n), \
        (const T *, x), (int, incx), (const T *, y), (int, incy), (T *, result))
// NOLINTEND(bugprone-macro-parentheses)

GEMMS_OF(CHECKED, S, _v2, float, CUDA_R_32F)
GEMMS_OF(CHECKED, D, _v2, double, CUDA_R_64F)
GEMMS_OF(CHECKED, C, _v2, cuComplex, CUDA_C_32F)
GEMMS_OF(CHECKED, Z, _v2, cuDoubleComplex, CUDA_C_64F)
/* The header declares these for C++ only. They differ from the rows above in what they point to. */
GEMMS_OF(UNCHECKED, H, , uint16_t, CUDA_R_16F)
MIXED_GEMMS(, int)
MIXED_GEMMS(_64, int64_t)

GEMV(cublasSgemv_v2, float, CUDA_R_32F)
GEMV(cublasDgemv_v2, double, CUDA_R_64F)
DOT(cublasSdot_v2, float, CUDA_R_32F)
DOT(cublasDdot_v2, double, CUDA_R_64F)
CHECKED(cublasDotEx, "libcublas.so", DOT_OF(x_type, y_type, result_type),
    (cublasHandle_t, handle), (int, n), (const void *, x), (cudaDataType, x_type), (int, incx),
    (const void *, y), (cudaDataType, y_type), (int, incy), (void *, result),
    (cudaDataType, result_type), (cudaDataType, execution_type))

CHECKED(cublasSetWorkspace_v2, "libcublas.so", on_workspace_change(call, handle, workspace, size),
    (cublasHandle_t, handle), (void *, workspace), (size_t, size))
CHECKED(cublasSetStream_v2, "libcublas.so", on_workspace_change(call, handle, NULL, 0),
    (cublasHandle_t, handle), (cudaStream_t, stream))
CHECKED(cublasDestroy_v2, "libcublas.so", on_blas_handle_destroy(handle), (cublasHandle_t, handle))

CHECKED(cublasLtMatmul, "libcublasLt.so",
    on_lt_matmul(call, (struct lt_matmul){description, beta, {a, a_layout}, {b, b_layout},
                                          {c, c_layout}, {d, d_layout}, workspace, workspace_size}, stream),
    (cublasLtHandle_t, handle), (cublasLtMatmulDesc_t, description), (const void *, alpha),
    (const void *, a), (cublasLtMatrixLayout_t, a_layout),
    (const void *, b), (cublasLtMatrixLayout_t, b_layout), (const void *, beta),
    (const void *, c), (cublasLtMatrixLayout_t, c_layout),
    (void *, d), (cublasLtMatrixLayout_t, d_layout), (const cublasLtMatmulAlgo_t *, algorithm),
    (void *, workspace), (size_t, workspace_size), (cudaStream_t, stream))
// clang-format on

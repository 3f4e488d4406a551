/* Handlers for cuBLAS and cuBLASLt matrix products. */
#ifndef GUARD_GEMMS_H
#define GUARD_GEMMS_H

#include <cublasLt.h>
#include <cublas_v2.h>

#include "interpose/call/call.h"

/* Column-major, with `leading` and `stride` in elements. */
struct matrix {
    const void *data;
    cudaDataType type;
    int64_t leading;
    int64_t stride;
};

struct gemm {
    cublasOperation_t a_operation;
    cublasOperation_t b_operation;
    int64_t m;
    int64_t n;
    int64_t k;
    int64_t batches;
    struct matrix a;
    struct matrix b;
    struct matrix c;
    const void *beta;
    cudaDataType beta_type;
};

void on_gemm(struct call *call, cublasHandle_t handle, struct gemm gemm);

/* A vector is a matrix of one row, whose leading dimension is its increment. */
struct gemv {
    cublasOperation_t operation;
    int64_t m;
    int64_t n;
    struct matrix a;
    struct matrix x;
    struct matrix y;
    const void *beta;
};

void on_gemv(struct call *call, cublasHandle_t handle, struct gemv gemv);
void on_dot(struct call *call, cublasHandle_t handle, int64_t length, struct matrix x,
            struct matrix y, struct matrix result);

/* The matrices are named by arrays in device memory, which the guard cannot read. */
void on_gemm_of_pointer_arrays(struct call *call, cublasHandle_t handle);

/* The type of alpha and beta in the Ex functions. */
cudaDataType scale_type_of(cublasComputeType_t compute_type, cudaDataType c_type);

struct lt_matrix {
    const void *data;
    cublasLtMatrixLayout_t layout;
};

struct lt_matmul {
    cublasLtMatmulDesc_t description;
    const void *beta;
    struct lt_matrix a;
    struct lt_matrix b;
    struct lt_matrix c;
    struct lt_matrix d;
    const void *workspace;
    size_t workspace_size;
};

void on_lt_matmul(struct call *call, struct lt_matmul matmul, cudaStream_t stream);

/* Shared by the two. `lines` are a column-major matrix's columns, each `length` elements long. */
void add_matrix(struct op *op, struct matrix matrix, int64_t length, int64_t lines, int64_t batches,
                enum direction direction);

/* The product sums either the elements of each line, or the lines. */
void add_factor(struct op *op, struct matrix matrix, int64_t length, int64_t lines, int64_t batches,
                bool sums_within_lines);
bool scalar_is_zero(const void *scalar, cudaDataType type);

/* Whether cuBLAS answered a query of the guard's. Unless the job's handle is bad, a failure is
 * told. */
bool blas_answered(cublasStatus_t status, const char *function);

#endif

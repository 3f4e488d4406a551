#include "interpose/blas/gemms.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "common/loader/driver_failure.h"
#include "interpose/blas/workspaces.h"
#include "interpose/call/issue.h"

static struct element element_of(cudaDataType type)
{
    static const struct {
        cudaDataType type;
        struct element element;
    } TYPES[] = {
        {CUDA_R_16F, {DTYPE_F16, 2}},         {CUDA_C_16F, {DTYPE_F16, 4}},
        {CUDA_R_16BF, {DTYPE_BF16, 2}},       {CUDA_C_16BF, {DTYPE_BF16, 4}},
        {CUDA_R_32F, {DTYPE_F32, 4}},         {CUDA_C_32F, {DTYPE_F32, 8}},
        {CUDA_R_64F, {DTYPE_F64, 8}},         {CUDA_C_64F, {DTYPE_F64, 16}},
        {CUDA_R_8F_E4M3, {DTYPE_F8_E4M3, 1}}, {CUDA_R_8F_E5M2, {DTYPE_F8_E5M2, 1}},
        {CUDA_R_8I, {DTYPE_OTHER, 1}},        {CUDA_C_8I, {DTYPE_OTHER, 2}},
        {CUDA_R_32I, {DTYPE_OTHER, 4}},
    };
    for (size_t i = 0; i < COUNT_OF(TYPES); i++) {
        if (TYPES[i].type == type) {
            return TYPES[i].element;
        }
    }
    return (struct element){DTYPE_UNKNOWN, 0};
}

HOT_PATH void add_matrix(struct op *op, struct matrix matrix, int64_t length, int64_t lines,
                         int64_t batches, enum direction direction)
{
    struct element element = element_of(matrix.type);
    if (element.size == 0) {
        op->has_unseen_inputs = true;
    }
    if (matrix.data == NULL || length <= 0 || lines <= 0 || batches <= 0) {
        return;
    }
    struct view view = view_of_rows((uintptr_t)matrix.data, (uint64_t)length * element.size,
                                    (struct axis){(uint64_t)lines, matrix.leading * element.size},
                                    (struct axis){(uint64_t)batches, matrix.stride * element.size});
    op_add_exact(op, view, element.dtype, direction);
}

void add_factor(struct op *op, struct matrix matrix, int64_t length, int64_t lines, int64_t batches,
                bool sums_within_lines)
{
    size_t index = op->access_count;
    add_matrix(op, matrix, length, lines, batches, READS);
    if (index < op->access_count) {
        int64_t size = element_of(matrix.type).size;
        op->accesses[index].flow = FLOW_SUMMED;
        op->accesses[index].summed = sums_within_lines
                                         ? (struct axis){(uint64_t)length, size}
                                         : (struct axis){(uint64_t)lines, matrix.leading * size};
    }
}

bool scalar_is_zero(const void *scalar, cudaDataType type)
{
    struct element element = element_of(type);
    bool is_float = dtype_is_float(element.dtype);
    size_t part_size = is_float ? float_format_of(element.dtype)->size : element.size;
    for (size_t offset = 0; scalar != NULL && offset < element.size; offset += part_size) {
        uint64_t bits = 0;
        uint64_t sign = is_float ? 1ULL << (part_size * CHAR_BIT - 1) : 0;
        memcpy(&bits, (const char *)scalar + offset, part_size);
        if ((bits & ~sign) != 0) {
            return false;
        }
    }
    return true;
}

cudaDataType scale_type_of(cublasComputeType_t compute_type, cudaDataType c_type)
{
    if (c_type == CUDA_R_64F || c_type == CUDA_C_64F || c_type == CUDA_C_32F ||
        c_type == CUDA_R_32I) {
        return c_type;
    }
    bool is_half =
        compute_type == CUBLAS_COMPUTE_16F || compute_type == CUBLAS_COMPUTE_16F_PEDANTIC;
    return is_half ? CUDA_R_16F : CUDA_R_32F;
}

bool blas_answered(cublasStatus_t status, const char *function)
{
    static struct loss details = {.description = "some GEMMs are not fully checked"};
    if (status != CUBLAS_STATUS_SUCCESS && status != CUBLAS_STATUS_NOT_INITIALIZED &&
        status != CUBLAS_STATUS_INVALID_VALUE && status != CUBLAS_STATUS_NOT_SUPPORTED) {
        loss_tell(&details, function, (int)status);
    }
    return status == CUBLAS_STATUS_SUCCESS;
}

static struct op *begin(struct call *call, cublasHandle_t handle)
{
    __typeof__(cublasGetStream_v2) *get_stream = SIBLING(call, cublasGetStream_v2);
    cudaStream_t stream = NULL;
    if (handle == NULL || get_stream == NULL) {
        return NULL;
    }
    if (get_stream(handle, &stream) != CUBLAS_STATUS_SUCCESS) {
        call_note_failed_query(call, "cublasGetStream");
        return NULL;
    }
    return issue_begin(call, stream);
}

static void submit(struct call *call, struct op *op, cublasHandle_t handle)
{
    add_workspace_of_handle(op, handle);
    issue_submit(call, SEEN_GEMMS);
}

static bool has_scalars_on_host(const struct call *call, cublasHandle_t handle)
{
    __typeof__(cublasGetPointerMode_v2) *get_mode = SIBLING(call, cublasGetPointerMode_v2);
    cublasPointerMode_t mode = CUBLAS_POINTER_MODE_DEVICE;
    return get_mode != NULL && blas_answered(get_mode(handle, &mode), "cublasGetPointerMode") &&
           mode == CUBLAS_POINTER_MODE_HOST;
}

/* `outer` is the size that the factor shares with the product. */
static void add_input(struct op *op, const struct gemm *gemm, struct matrix matrix, int64_t outer,
                      bool sums_within_lines)
{
    add_factor(op, matrix, sums_within_lines ? gemm->k : outer, sums_within_lines ? outer : gemm->k,
               gemm->batches, sums_within_lines);
}

HOT_PATH void on_gemm(struct call *call, cublasHandle_t handle, struct gemm gemm)
{
    struct op *op = begin(call, handle);
    if (op == NULL) {
        return;
    }
    /* With beta 0, C may hold anything. A beta on the device may or may not be 0. */
    bool knows_beta = has_scalars_on_host(call, handle);
    bool reads_c = knows_beta && !scalar_is_zero(gemm.beta, gemm.beta_type);
    op->has_unseen_inputs = !knows_beta;
    if (gemm.m > 0 && gemm.n > 0) {
        add_input(op, &gemm, gemm.a, gemm.m, gemm.a_operation != CUBLAS_OP_N);
        add_input(op, &gemm, gemm.b, gemm.n, gemm.b_operation == CUBLAS_OP_N);
        add_matrix(op, gemm.c, gemm.m, gemm.n, gemm.batches, reads_c ? UPDATES : WRITES);
    }
    submit(call, op, handle);
}

/* A negative increment walks the same elements backwards. */
static void add_vector(struct op *op, struct matrix vector, int64_t length,
                       enum direction direction)
{
    vector.leading = labs(vector.leading);
    if (direction == READS) {
        add_factor(op, vector, 1, length, 1, false);
    } else {
        add_matrix(op, vector, 1, length, 1, direction);
    }
}

void on_gemv(struct call *call, cublasHandle_t handle, struct gemv gemv)
{
    struct op *op = begin(call, handle);
    if (op == NULL) {
        return;
    }
    bool knows_beta = has_scalars_on_host(call, handle);
    bool reads_y = knows_beta && !scalar_is_zero(gemv.beta, gemv.y.type);
    bool is_plain = gemv.operation == CUBLAS_OP_N;
    op->has_unseen_inputs = !knows_beta;
    if (gemv.m > 0 && gemv.n > 0) {
        add_factor(op, gemv.a, gemv.m, gemv.n, 1, !is_plain);
        add_vector(op, gemv.x, is_plain ? gemv.n : gemv.m, READS);
        add_vector(op, gemv.y, is_plain ? gemv.m : gemv.n, reads_y ? UPDATES : WRITES);
    }
    submit(call, op, handle);
}

void on_dot(struct call *call, cublasHandle_t handle, int64_t length, struct matrix x,
            struct matrix y, struct matrix result)
{
    struct op *op = begin(call, handle);
    if (op == NULL) {
        return;
    }
    add_vector(op, x, length, READS);
    add_vector(op, y, length, READS);
    if (!has_scalars_on_host(call, handle)) {
        add_vector(op, result, 1, WRITES);
    } else if (length > 0) {
        /* A result on the host is there when the call returns. */
        op->reads_into = SINK_HOST;
        call->blocks_host = ORDERED;
    }
    submit(call, op, handle);
}

void on_gemm_of_pointer_arrays(struct call *call, cublasHandle_t handle)
{
    struct op *op = begin(call, handle);
    if (op != NULL) {
        op->has_unseen_inputs = true;
        op->may_write_anywhere = true;
        submit(call, op, handle);
    }
}

/* cuBLASLt keeps shapes and epilogues in opaque descriptors, which are read back by attribute. */
#include <limits.h>

#include "interpose/blas/gemms.h"
#include "interpose/blas/workspaces.h"
#include "interpose/call/issue.h"

/* Added in CUDA 12.9, so older headers lack the name. Older libraries refuse it. */
enum {
    LAYOUT_BATCH_MODE = 8,
    BATCH_MODE_STRIDED = 0,
    SCALE_MODE_SCALAR = 0,
    TYPE_UNSET = -1
};

struct reader {
    __typeof__(cublasLtMatrixLayoutGetAttribute) *get_layout;
    __typeof__(cublasLtMatmulDescGetAttribute) *get_description;
    cublasLtMatmulDesc_t description;
};

struct layout {
    int32_t type;
    int32_t order;
    int32_t batches;
    int32_t batch_mode;
    int64_t rows;
    int64_t columns;
    int64_t leading;
    int64_t stride;
};

struct description {
    int32_t a_operation;
    int32_t b_operation;
    int32_t scale_type;
    int32_t pointer_mode;
    uint32_t epilogue;
};

/* What it does with the bias vector and with the auxiliary matrix, or 0. */
struct epilogue {
    uint32_t name;
    enum direction bias;
    enum direction auxiliary;
    bool is_bit_mask;
};

static const struct epilogue EPILOGUES[] = {
    {.name = CUBLASLT_EPILOGUE_DEFAULT},
    {.name = CUBLASLT_EPILOGUE_BIAS, .bias = READS},
    {.name = CUBLASLT_EPILOGUE_RELU},
    {.name = CUBLASLT_EPILOGUE_RELU_BIAS, .bias = READS},
    {.name = CUBLASLT_EPILOGUE_RELU_AUX, .auxiliary = WRITES, .is_bit_mask = true},
    {.name = CUBLASLT_EPILOGUE_RELU_AUX_BIAS, READS, WRITES, .is_bit_mask = true},
    {.name = CUBLASLT_EPILOGUE_DRELU, .auxiliary = READS, .is_bit_mask = true},
    {.name = CUBLASLT_EPILOGUE_DRELU_BGRAD, WRITES, READS, .is_bit_mask = true},
    {.name = CUBLASLT_EPILOGUE_GELU},
    {.name = CUBLASLT_EPILOGUE_GELU_BIAS, .bias = READS},
    {.name = CUBLASLT_EPILOGUE_GELU_AUX, .auxiliary = WRITES},
    {.name = CUBLASLT_EPILOGUE_GELU_AUX_BIAS, .bias = READS, .auxiliary = WRITES},
    {.name = CUBLASLT_EPILOGUE_DGELU, .auxiliary = READS},
    {.name = CUBLASLT_EPILOGUE_DGELU_BGRAD, .bias = WRITES, .auxiliary = READS},
    {.name = CUBLASLT_EPILOGUE_BGRADA, .bias = WRITES},
    {.name = CUBLASLT_EPILOGUE_BGRADB, .bias = WRITES},
};

#define GET(getter, object, attribute, field)                                         \
    blas_answered((getter)(object, attribute, &(field), sizeof(field), &(size_t){0}), \
                  "reading " #attribute)
#define GET_DESCRIBED(reader, attribute, field) \
    GET((reader).get_description, (reader).description, attribute, field)

static bool read_layout(struct reader reader, cublasLtMatrixLayout_t handle, struct layout *layout)
{
    *layout = (struct layout){.batch_mode = BATCH_MODE_STRIDED};
    if (handle == NULL) {
        return false;
    }
    (void)GET(reader.get_layout, handle, (cublasLtMatrixLayoutAttribute_t)LAYOUT_BATCH_MODE,
              layout->batch_mode);
    return GET(reader.get_layout, handle, CUBLASLT_MATRIX_LAYOUT_TYPE, layout->type) &&
           GET(reader.get_layout, handle, CUBLASLT_MATRIX_LAYOUT_ORDER, layout->order) &&
           GET(reader.get_layout, handle, CUBLASLT_MATRIX_LAYOUT_ROWS, layout->rows) &&
           GET(reader.get_layout, handle, CUBLASLT_MATRIX_LAYOUT_COLS, layout->columns) &&
           GET(reader.get_layout, handle, CUBLASLT_MATRIX_LAYOUT_LD, layout->leading) &&
           GET(reader.get_layout, handle, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, layout->batches) &&
           GET(reader.get_layout, handle, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
               layout->stride) &&
           layout->batch_mode == BATCH_MODE_STRIDED &&
           (layout->order == CUBLASLT_ORDER_COL || layout->order == CUBLASLT_ORDER_ROW);
}

static bool read_description(struct reader reader, struct description *read)
{
    return reader.description != NULL &&
           GET_DESCRIBED(reader, CUBLASLT_MATMUL_DESC_SCALE_TYPE, read->scale_type) &&
           GET_DESCRIBED(reader, CUBLASLT_MATMUL_DESC_POINTER_MODE, read->pointer_mode) &&
           GET_DESCRIBED(reader, CUBLASLT_MATMUL_DESC_TRANSA, read->a_operation) &&
           GET_DESCRIBED(reader, CUBLASLT_MATMUL_DESC_TRANSB, read->b_operation) &&
           GET_DESCRIBED(reader, CUBLASLT_MATMUL_DESC_EPILOGUE, read->epilogue);
}

static bool add_operand(struct op *op, struct reader reader, struct lt_matrix operand,
                        enum direction direction, struct layout *layout)
{
    if (!read_layout(reader, operand.layout, layout)) {
        op->has_unseen_inputs = true;
        return false;
    }
    struct matrix matrix = {operand.data, layout->type, layout->leading, layout->stride};
    bool is_by_rows = layout->order == CUBLASLT_ORDER_ROW;
    add_matrix(op, matrix, is_by_rows ? layout->columns : layout->rows,
               is_by_rows ? layout->rows : layout->columns, layout->batches, direction);
    return true;
}

/* Untransposed, A is summed over its columns and B over its rows. */
static void add_lt_factor(struct op *op, struct reader reader, struct lt_matrix operand,
                          bool sums_rows)
{
    struct layout layout;
    if (!read_layout(reader, operand.layout, &layout)) {
        op->has_unseen_inputs = true;
        return;
    }
    struct matrix matrix = {operand.data, layout.type, layout.leading, layout.stride};
    bool is_by_rows = layout.order == CUBLASLT_ORDER_ROW;
    add_factor(op, matrix, is_by_rows ? layout.columns : layout.rows,
               is_by_rows ? layout.rows : layout.columns, layout.batches, sums_rows != is_by_rows);
}

static bool is_fp8_product(const struct op *op)
{
    return op->access_count > 0 &&
           (op->accesses[0].dtype == DTYPE_F8_E4M3 || op->accesses[0].dtype == DTYPE_F8_E5M2);
}

/* An operand whose type or place is not known is passed over, and what it holds is not trusted. */
static void pass_over(struct op *op, enum direction direction)
{
    op->has_unseen_inputs |= direction == READS;
    op->may_write_anywhere |= direction == WRITES;
}

static void add_scalar(struct op *op, struct reader reader,
                       cublasLtMatmulDescAttributes_t attribute, enum direction direction)
{
    struct matrix scalar = {.type = CUDA_R_32F};
    if (GET_DESCRIBED(reader, attribute, scalar.data)) {
        add_matrix(op, scalar, 1, 1, 1, direction);
    } else {
        pass_over(op, direction);
    }
}

/* A library older than CUDA 12.8 refuses the question, and has no other mode. */
static bool is_scaled_as_a_whole(struct reader reader, cublasLtMatmulDescAttributes_t attribute)
{
    int32_t mode = SCALE_MODE_SCALAR;
    reader.get_description(reader.description, attribute, &mode, sizeof(mode), &(size_t){0});
    return mode == SCALE_MODE_SCALAR;
}

/* Only narrow types take scales, which lie on the device, as the output's maximum will. */
static void add_scales(struct op *op, struct reader reader)
{
    add_scalar(op, reader, CUBLASLT_MATMUL_DESC_AMAX_D_POINTER, WRITES);
    if (!is_scaled_as_a_whole(reader, CUBLASLT_MATMUL_DESC_A_SCALE_MODE) ||
        !is_scaled_as_a_whole(reader, CUBLASLT_MATMUL_DESC_B_SCALE_MODE)) {
        op->has_unseen_inputs = true;
        return;
    }
    add_scalar(op, reader, CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, READS);
    add_scalar(op, reader, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, READS);
    add_scalar(op, reader, CUBLASLT_MATMUL_DESC_C_SCALE_POINTER, READS);
    add_scalar(op, reader, CUBLASLT_MATMUL_DESC_D_SCALE_POINTER, READS);
}

static const struct epilogue *epilogue_named(uint32_t name)
{
    for (size_t i = 0; i < COUNT_OF(EPILOGUES); i++) {
        if (EPILOGUES[i].name == name) {
            return &EPILOGUES[i];
        }
    }
    return NULL;
}

/* For fp8 and int8 products, the default type depends on more than the output's. */
static int32_t type_or_default(const struct op *op, int32_t type, const struct layout *output)
{
    bool follows_output = !is_fp8_product(op) && output->type != CUDA_R_8I;
    return type == TYPE_UNSET && follows_output ? output->type : type;
}

static void add_bias(struct op *op, struct reader reader, const struct epilogue *epilogue,
                     const struct layout *output)
{
    int32_t type = TYPE_UNSET;
    struct matrix bias = {0};
    bool is_read = GET_DESCRIBED(reader, CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias.data) &&
                   GET_DESCRIBED(reader, CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, type) &&
                   (output->batches == 1 ||
                    GET_DESCRIBED(reader, CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE, bias.stride));
    type = type_or_default(op, type, output);
    if (!is_read || type == TYPE_UNSET) {
        pass_over(op, epilogue->bias);
        return;
    }
    bias.type = type;
    bool is_along_columns = epilogue->name == CUBLASLT_EPILOGUE_BGRADB;
    add_matrix(op, bias, is_along_columns ? output->columns : output->rows, 1, output->batches,
               epilogue->bias);
}

static void add_auxiliary(struct op *op, struct reader reader, const struct epilogue *epilogue,
                          const struct layout *output)
{
    int32_t type = TYPE_UNSET;
    struct matrix matrix = {0};
    bool is_read =
        GET_DESCRIBED(reader, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, matrix.data) &&
        GET_DESCRIBED(reader, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, matrix.leading) &&
        GET_DESCRIBED(reader, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE, matrix.stride) &&
        GET_DESCRIBED(reader, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE, type);
    type = epilogue->is_bit_mask ? CUDA_R_8I : type_or_default(op, type, output);
    if (!is_read || type == TYPE_UNSET) {
        pass_over(op, epilogue->auxiliary);
        return;
    }
    int64_t per_element = epilogue->is_bit_mask ? CHAR_BIT : 1;
    matrix = (struct matrix){matrix.data, type, matrix.leading / per_element,
                             matrix.stride / per_element};
    add_matrix(op, matrix, (output->rows + per_element - 1) / per_element, output->columns,
               output->batches, epilogue->auxiliary);
    if (is_fp8_product(op)) {
        add_scalar(op, reader, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_POINTER, READS);
        add_scalar(op, reader, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_AMAX_POINTER, WRITES);
    }
}

static void add_epilogue(struct op *op, struct reader reader, const struct epilogue *epilogue,
                         const struct layout *output)
{
    if (epilogue == NULL) {
        pass_over(op, READS);
        pass_over(op, WRITES);
        return;
    }
    if (epilogue->bias != 0) {
        add_bias(op, reader, epilogue, output);
    }
    if (epilogue->auxiliary != 0) {
        add_auxiliary(op, reader, epilogue, output);
    }
}

static void add_operands(struct op *op, struct reader reader, const struct lt_matmul *matmul)
{
    struct description description = {0};
    struct layout layout;
    if (!read_description(reader, &description)) {
        op->has_unseen_inputs = true;
        op->may_write_anywhere = true;
        return;
    }
    add_lt_factor(op, reader, matmul->a, description.a_operation != CUBLAS_OP_N);
    add_lt_factor(op, reader, matmul->b, description.b_operation == CUBLAS_OP_N);
    if (description.pointer_mode != CUBLASLT_POINTER_MODE_HOST) {
        op->has_unseen_inputs = true;
    } else if (!scalar_is_zero(matmul->beta, description.scale_type)) {
        add_operand(op, reader, matmul->c, READS, &layout);
    }
    if (is_fp8_product(op)) {
        add_scales(op, reader);
    }
    if (add_operand(op, reader, matmul->d, WRITES, &layout)) {
        add_epilogue(op, reader, epilogue_named(description.epilogue), &layout);
    } else {
        op->may_write_anywhere = true;
    }
}

void on_lt_matmul(struct call *call, struct lt_matmul matmul, cudaStream_t stream)
{
    struct reader reader = {SIBLING(call, cublasLtMatrixLayoutGetAttribute),
                            SIBLING(call, cublasLtMatmulDescGetAttribute), matmul.description};
    bool can_read = reader.get_layout != NULL && reader.get_description != NULL;
    struct op *op = can_read ? issue_begin(call, stream) : NULL;
    if (op != NULL) {
        add_operands(op, reader, &matmul);
        add_workspace(op, matmul.workspace, matmul.workspace_size);
        issue_submit(call, SEEN_GEMMS);
    }
}

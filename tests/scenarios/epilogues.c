/* What a product touches beside its matrices: bias gradients, auxiliary matrices, workspaces. */
#include <cublasLt.h>
#include <math.h>

#include "tests/scenarios/fixture.h"
#include "tests/scenarios/gemm.h"

enum {
    MASK_LEADING_BITS = 128,
    MASK_BYTES = MASK_LEADING_BITS / 8 * SIDE,
    WORKSPACE_BYTES = 1 << 22
};

static const float ONE = 1;
static const float ZERO = 0;

struct extras {
    cublasLtEpilogue_t epilogue;
    void *bias;
    void *auxiliary;
    int64_t leading;
    void *workspace;
};

#define SET(attribute, value)                                                            \
    CHECK(cublasLtMatmulDescSetAttribute(description, attribute, (const void *)&(value), \
                                         sizeof(value)))

/* out = x * x. */
static void multiply(float *out, struct extras extras, cudaStream_t stream)
{
    static cublasLtHandle_t handle;
    cublasLtMatmulDesc_t description = NULL;
    cublasLtMatrixLayout_t square = NULL;
    if (handle == NULL) {
        CHECK(cublasLtCreate(&handle));
    }
    CHECK(cublasLtMatrixLayoutCreate(&square, CUDA_R_32F, SIDE, SIDE, SIDE));
    CHECK(cublasLtMatmulDescCreate(&description, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    const cublasOperation_t transposed = CUBLAS_OP_T;
    if (extras.epilogue == CUBLASLT_EPILOGUE_BGRADB) {
        SET(CUBLASLT_MATMUL_DESC_TRANSB, transposed);
    }
    SET(CUBLASLT_MATMUL_DESC_EPILOGUE, extras.epilogue);
    SET(CUBLASLT_MATMUL_DESC_BIAS_POINTER, extras.bias);
    SET(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, extras.auxiliary);
    SET(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, extras.leading);
    cublasStatus_t status = cublasLtMatmul(handle, description, &ONE, x, square, x, square, &ZERO,
                                           out, square, out, square, NULL, extras.workspace,
                                           extras.workspace != NULL ? WORKSPACE_BYTES : 0, stream);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED) {
        skip("the library has no kernel with this epilogue");
    }
    CHECK(status);
}

/* The flag "beside" moves the rival just past the operand's end. */
static void read_last_word(struct extras extras, size_t size)
{
    multiply(y, extras, stream_a);
    wait_if_fixed(stream_b, stream_a);
    size_t offset = has_flag("beside") ? size : size - sizeof(float);
    download((const char *)(extras.bias != NULL ? extras.bias : extras.auxiliary) + offset,
             sizeof(float), stream_b);
}

static void *operand(void)
{
    set_up();
    void *buffer = new_buffer((size_t)2 * BYTES);
    CHECK(cudaMemset(buffer, 0, (size_t)2 * BYTES));
    CHECK(cudaDeviceSynchronize());
    return buffer;
}

SCENARIO(bias_gradient_of_a)
{
    read_last_word((struct extras){CUBLASLT_EPILOGUE_BGRADA, .bias = operand()}, ROW_BYTES);
}

SCENARIO(bias_gradient_of_b)
{
    read_last_word((struct extras){CUBLASLT_EPILOGUE_BGRADB, .bias = operand()}, ROW_BYTES);
}

SCENARIO(bias_gradient_through_gelu)
{
    void *bias = operand();
    read_last_word((struct extras){CUBLASLT_EPILOGUE_DGELU_BGRAD, bias, z, .leading = SIDE},
                   ROW_BYTES);
}

SCENARIO(input_of_gelu)
{
    read_last_word((struct extras){CUBLASLT_EPILOGUE_GELU_AUX, NULL, operand(), .leading = SIDE},
                   BYTES);
}

/* Each column has two bytes of it, and then padding. */
SCENARIO(mask_of_relu)
{
    struct extras extras = {CUBLASLT_EPILOGUE_RELU_AUX, NULL, operand(),
                            .leading = MASK_LEADING_BITS};
    read_last_word(extras, MASK_BYTES - MASK_LEADING_BITS / 8 + SIDE / 8);
}

SCENARIO(gelu_gradient_reads_too_early)
{
    set_up();
    copy(z, pinned, BYTES, stream_a);
    wait_if_fixed(stream_b, stream_a);
    multiply(y, (struct extras){CUBLASLT_EPILOGUE_DGELU, NULL, z, .leading = SIDE}, stream_b);
}

/* The bias gradient lands in a buffer that was clean, and only it goes on. */
SCENARIO(nan_in_a_bias_gradient)
{
    set_up();
    launch_fill(y, is_fixed() ? 1 : 0, COUNT, stream_a);
    launch_divide(y, y, x, COUNT, stream_a);
    launch_fill(z, 1, COUNT, stream_a);
    multiply(y, (struct extras){CUBLASLT_EPILOGUE_BGRADA, .bias = z}, stream_a);
    EXPECT((bool)isnan(*(const float *)download(z, ROW_BYTES, stream_a)) == !is_fixed());
}

/* With the flag "reset", a change of stream gives the handle its own pool back. */
static void multiply_in(void *workspace, float *out, cudaStream_t stream)
{
    if (has_flag("lt")) {
        multiply(out, (struct extras){CUBLASLT_EPILOGUE_DEFAULT, .workspace = workspace}, stream);
        return;
    }
    cublasHandle_t handle = blas_on(stream);
    CHECK(cublasSetWorkspace(handle, workspace, WORKSPACE_BYTES));
    if (has_flag("reset")) {
        blas_on(stream);
    }
    CHECK(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, SIDE, SIDE, SIDE, &ONE, x, SIDE, x, SIDE,
                      &ZERO, out, SIDE));
}

SCENARIO(two_streams_share_a_workspace)
{
    set_up();
    void *first = new_buffer(WORKSPACE_BYTES);
    void *second = is_fixed() ? new_buffer(WORKSPACE_BYTES) : first;
    multiply_in(first, y, stream_a);
    multiply_in(second, z, stream_b);
    CHECK(cudaDeviceSynchronize());
}

/* cuBLASLt's epilogues. A is [1 3 5; 2 4 6], B is [1 0; 0 1; 1 -2], and A B is [6 -7; 8 -8]. */
#include "tests/sim/fixture.h"

#include <cublasLt.h>
#include <math.h>

enum {
    ROWS = 2,
    DEPTH = 3,
    MASK_LEADING = 128,
    MASK_COLUMN_BYTES = MASK_LEADING / 8,
    INPUT_LEADING = 8,
    /* Numbers in the format E4M3. */
    NARROW_ONE = 0x38,
    NARROW_TWO = 0x40,
    NARROW_THREE = 0x44,
    NARROW_MINUS_TWELVE = 0xd4,
};

static const float A[] = {1, 2, 3, 4, 5, 6};
static const float B[] = {1, 0, 1, 0, 1, -2};
static const float BIAS[] = {-5, 7};
static const float NANS[] = {NAN, NAN, NAN, NAN};
static const float ONE = 1;
static const float ZERO = 0;
static const float TOLERANCE = 1e-4F;

static cublasLtHandle_t handle;
static cublasLtMatmulDesc_t operation;

#define UPLOAD(array) ((void *)upload(array, sizeof(array)))
#define SET(name, type, value)                                                                \
    OK(cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_##name, &(type){value}, \
                                      sizeof(type)))

static void begin(cublasLtEpilogue_t epilogue)
{
    start("lazy");
    OK(cublasLtCreate(&handle));
    OK(cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    SET(EPILOGUE, uint32_t, epilogue);
}

static cublasLtMatrixLayout_t layout(cudaDataType type, int rows, int columns)
{
    cublasLtMatrixLayout_t made = NULL;
    OK(cublasLtMatrixLayoutCreate(&made, type, rows, columns, rows));
    return made;
}

static cublasStatus_t multiply(void *d)
{
    cublasLtMatrixLayout_t square = layout(CUDA_R_32F, ROWS, ROWS);
    return cublasLtMatmul(handle, operation, &ONE, UPLOAD(A), layout(CUDA_R_32F, ROWS, DEPTH),
                          UPLOAD(B), layout(CUDA_R_32F, DEPTH, ROWS), &ZERO, NULL, square, d,
                          square, NULL, NULL, 0, NULL);
}

static void expect_floats(const void *address, const float *expected, size_t count)
{
    float values[2 * INPUT_LEADING];
    download(values, (CUdeviceptr)address, count * sizeof *values);
    for (size_t i = 0; i < count; i++) {
        ck_assert_float_eq_tol(values[i], expected[i], TOLERANCE);
    }
}

/* The bias is what its buffer holds afterwards. */
static const struct {
    cublasLtEpilogue_t epilogue;
    float d[4];
    float bias[2];
} PLAIN[] = {
    {CUBLASLT_EPILOGUE_DEFAULT, {6, 8, -7, -8}, {-5, 7}},
    {CUBLASLT_EPILOGUE_BIAS, {1, 15, -12, -1}, {-5, 7}},
    {CUBLASLT_EPILOGUE_RELU_BIAS, {1, 15, 0, 0}, {-5, 7}},
    {CUBLASLT_EPILOGUE_GELU_BIAS, {0.841192F, 15, 0, -0.158808F}, {-5, 7}},
    {CUBLASLT_EPILOGUE_BGRADA, {6, 8, -7, -8}, {9, 12}},
    {CUBLASLT_EPILOGUE_BGRADB, {6, 8, -7, -8}, {2, -1}},
};

START_TEST(an_epilogue_reads_or_writes_the_bias)
{
    void *read_back = NULL;
    begin(PLAIN[_i].epilogue);
    void *bias = UPLOAD(BIAS);
    void *d = UPLOAD(NANS);
    SET(BIAS_POINTER, void *, bias);
    OK(cublasLtMatmulDescGetAttribute(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &read_back,
                                      sizeof read_back, NULL));
    ck_assert_ptr_eq(read_back, bias);
    OK(multiply(d));
    expect_floats(d, PLAIN[_i].d, COUNT_OF(PLAIN[_i].d));
    expect_floats(bias, PLAIN[_i].bias, COUNT_OF(PLAIN[_i].bias));
}

/* The mask starts as [0 1; 1 1], a byte for each column. */
static const struct {
    cublasLtEpilogue_t epilogue;
    float d[4];
    float bias[2];
    unsigned char mask[2];
} MASKED[] = {
    {CUBLASLT_EPILOGUE_RELU_AUX, {6, 8, 0, 0}, {-5, 7}, {3, 0}},
    {CUBLASLT_EPILOGUE_RELU_AUX_BIAS, {1, 15, 0, 0}, {-5, 7}, {3, 0}},
    {CUBLASLT_EPILOGUE_DRELU, {0, 8, -7, -8}, {-5, 7}, {2, 3}},
    {CUBLASLT_EPILOGUE_DRELU_BGRAD, {0, 8, -7, -8}, {-7, 0}, {2, 3}},
};

START_TEST(relu_saves_a_mask_for_its_gradient)
{
    unsigned char bits[2 * MASK_COLUMN_BYTES] = {[0] = 2, [MASK_COLUMN_BYTES] = 3};
    begin(MASKED[_i].epilogue);
    void *bias = UPLOAD(BIAS);
    void *mask = UPLOAD(bits);
    void *d = UPLOAD(NANS);
    SET(BIAS_POINTER, void *, bias);
    SET(EPILOGUE_AUX_LD, int64_t, MASK_LEADING);
    FAILS(multiply(d), CUBLAS_STATUS_INVALID_VALUE);
    SET(EPILOGUE_AUX_POINTER, void *, mask);
    OK(multiply(d));
    expect_floats(d, MASKED[_i].d, COUNT_OF(MASKED[_i].d));
    expect_floats(bias, MASKED[_i].bias, COUNT_OF(MASKED[_i].bias));
    download(bits, (CUdeviceptr)mask, sizeof bits);
    ck_assert(bits[0] == MASKED[_i].mask[0] && bits[MASK_COLUMN_BYTES] == MASKED[_i].mask[1]);
    SET(EPILOGUE_AUX_LD, int64_t, INPUT_LEADING);
    FAILS(multiply(d), CUBLAS_STATUS_INVALID_VALUE);
}

/* The saved input starts as [0 20; 1 -20], where GELU's slopes are [0.5 1; 1.082964 0]. */
static const struct {
    cublasLtEpilogue_t epilogue;
    float d[4];
    float bias[2];
    float input[2 * INPUT_LEADING];
} SAVED[] = {
    {CUBLASLT_EPILOGUE_GELU_AUX, {6, 8, 0, 0}, {-5, 7}, {6, 8, [INPUT_LEADING] = -7, -8}},
    {CUBLASLT_EPILOGUE_GELU_AUX_BIAS,
     {0.841192F, 15, 0, -0.158808F},
     {-5, 7},
     {1, 15, [INPUT_LEADING] = -12, -1}},
    {CUBLASLT_EPILOGUE_DGELU, {3, 8.663713F, -7, 0}, {-5, 7}, {0, 1, [INPUT_LEADING] = 20, -20}},
    {CUBLASLT_EPILOGUE_DGELU_BGRAD,
     {3, 8.663713F, -7, 0},
     {-4, 8.663713F},
     {0, 1, [INPUT_LEADING] = 20, -20}},
};

START_TEST(gelu_saves_its_input_for_its_gradient)
{
    static const float saved[2 * INPUT_LEADING] = {0, 1, [INPUT_LEADING] = 20, -20};
    begin(SAVED[_i].epilogue);
    void *bias = UPLOAD(BIAS);
    void *input = UPLOAD(saved);
    void *d = UPLOAD(NANS);
    SET(BIAS_POINTER, void *, bias);
    SET(EPILOGUE_AUX_LD, int64_t, INPUT_LEADING);
    SET(EPILOGUE_AUX_POINTER, void *, input);
    OK(multiply(d));
    expect_floats(d, SAVED[_i].d, COUNT_OF(SAVED[_i].d));
    expect_floats(bias, SAVED[_i].bias, COUNT_OF(SAVED[_i].bias));
    expect_floats(input, SAVED[_i].input, COUNT_OF(saved));
}

/* The product is [3; -36], and its GELU nearly [3; 0]. */
START_TEST(maxima_are_taken_before_the_outputs_are_scaled)
{
    static const unsigned char a[] = {NARROW_ONE, NARROW_MINUS_TWELVE};
    static const unsigned char b[] = {NARROW_THREE};
    static const float scales[] = {2.0F / 3, 1.0F / 3};
    unsigned char bytes[2] = {0};
    begin(CUBLASLT_EPILOGUE_GELU_AUX);
    float *device_scales = UPLOAD(scales);
    float *maxima = UPLOAD(NANS);
    void *input = UPLOAD(bytes);
    void *d = UPLOAD(bytes);
    SET(EPILOGUE_AUX_LD, int64_t, INPUT_LEADING);
    SET(EPILOGUE_AUX_POINTER, void *, input);
    SET(D_SCALE_POINTER, void *, &device_scales[0]);
    SET(EPILOGUE_AUX_SCALE_POINTER, void *, &device_scales[1]);
    SET(AMAX_D_POINTER, void *, &maxima[0]);
    SET(EPILOGUE_AUX_AMAX_POINTER, void *, &maxima[1]);
    cublasLtMatrixLayout_t column = layout(CUDA_R_8F_E4M3, ROWS, 1);
    OK(cublasLtMatmul(handle, operation, &ONE, UPLOAD(a), column, UPLOAD(b),
                      layout(CUDA_R_8F_E4M3, 1, 1), &ZERO, NULL, layout(CUDA_R_16F, ROWS, 1), d,
                      column, NULL, NULL, 0, NULL));
    expect_floats(maxima, (float[]){2.996363F, 36}, 2);
    download(bytes, (CUdeviceptr)d, sizeof bytes);
    ck_assert_uint_eq(bytes[0], NARROW_TWO);
    download(bytes, (CUdeviceptr)input, sizeof bytes);
    ck_assert(bytes[0] == NARROW_ONE && bytes[1] == NARROW_MINUS_TWELVE);
}

START_TEST(a_deep_product_asks_for_a_workspace_and_sums_through_it)
{
    enum {
        DEEP = 64
    };
    float counts[DEEP];
    cublasLtMatmulPreference_t preference = NULL;
    cublasLtMatmulHeuristicResult_t choice;
    int found = 0;
    for (int i = 0; i < DEEP; i++) {
        counts[i] = i < DEEP / 2 ? 1 : 2;
    }
    begin(CUBLASLT_EPILOGUE_BIAS);
    SET(BIAS_POINTER, void *, UPLOAD(BIAS));
    cublasLtMatrixLayout_t row = layout(CUDA_R_32F, 1, DEEP);
    cublasLtMatrixLayout_t column = layout(CUDA_R_32F, DEEP, 1);
    cublasLtMatrixLayout_t single = layout(CUDA_R_32F, 1, 1);
    OK(cublasLtMatmulPreferenceCreate(&preference));
    OK(cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                            &(uint64_t){sizeof NANS}, sizeof(uint64_t)));
    OK(cublasLtMatmulAlgoGetHeuristic(handle, operation, row, column, single, single, preference, 1,
                                      &choice, &found));
    ck_assert_uint_eq(choice.workspaceSize, 2 * sizeof(float));
    void *workspace = UPLOAD(NANS);
    void *d = UPLOAD(NANS);
    OK(cublasLtMatmul(handle, operation, &ONE, UPLOAD(counts), row, UPLOAD(counts), column, &ZERO,
                      NULL, single, d, single, &choice.algo, workspace, choice.workspaceSize,
                      NULL));
    expect_floats(workspace, (float[]){32, 128}, 2);
    expect_floats(d, (float[]){155}, 1);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, an_epilogue_reads_or_writes_the_bias, 0, COUNT_OF(PLAIN));
    tcase_add_loop_test(tests, relu_saves_a_mask_for_its_gradient, 0, COUNT_OF(MASKED));
    tcase_add_loop_test(tests, gelu_saves_its_input_for_its_gradient, 0, COUNT_OF(SAVED));
    tcase_add_test(tests, maxima_are_taken_before_the_outputs_are_scaled);
    tcase_add_test(tests, a_deep_product_asks_for_a_workspace_and_sums_through_it);
}

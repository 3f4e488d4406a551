/* Matrices are column-major: A is [1 3 5; 2 4 6], B is [1 0; 0 1; 1 -2], and A B is [6 -7; 8 -8].
 */
#include "tests/sim/fixture.h"

#include <cublas_v2.h>
#include <math.h>

static const float A[] = {1, 2, 3, 4, 5, 6};
static const float B[] = {1, 0, 1, 0, 1, -2};
static const float NANS[] = {NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN};
static const float ONE = 1;
static const float ZERO = 0;

#define UPLOAD(array) ((void *)upload(array, sizeof(array)))
#define EXPECT_FLOATS(address, ...) \
    expect_floats(address, (float[]){__VA_ARGS__}, COUNT_OF(((float[]){__VA_ARGS__})))

static void expect_floats(const void *address, const float *expected, size_t count)
{
    const float tolerance = 1e-5F;
    float values[COUNT_OF(NANS)];
    download(values, (CUdeviceptr)address, count * sizeof *values);
    for (size_t i = 0; i < count; i++) {
        ck_assert_float_eq_tol(values[i], expected[i], tolerance);
    }
}

static cublasHandle_t new_handle(void)
{
    cublasHandle_t handle = NULL;
    start("lazy");
    OK(cublasCreate(&handle));
    return handle;
}

START_TEST(beta_zero_ignores_c_and_other_betas_add_it)
{
    cublasHandle_t handle = new_handle();
    float *a = UPLOAD(A);
    float *b = UPLOAD(B);
    float *c = UPLOAD(NANS);
    OK(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, 3, &ONE, a, 2, b, 3, &ZERO, c, 2));
    EXPECT_FLOATS(c, 6, 8, -7, -8);
    /* Adds the transpose. */
    OK(cublasSgemm(handle, CUBLAS_OP_T, CUBLAS_OP_T, 2, 2, 3, &ONE, b, 3, a, 2, &ONE, c, 2));
    EXPECT_FLOATS(c, 12, 1, 1, -16);
    FAILS(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, 3, &ONE, a, 1, b, 3, &ONE, c, 2),
          CUBLAS_STATUS_INVALID_VALUE);
}

START_TEST(device_scales_are_read_in_stream_order)
{
    cublasHandle_t handle = new_handle();
    CUstream stream = new_stream();
    float *a = UPLOAD(A);
    float *b = UPLOAD(B);
    float *c = UPLOAD(NANS);
    float *scales = UPLOAD(NANS);
    OK(cublasSetStream(handle, stream));
    OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
    OK(cuMemcpyHtoDAsync((CUdeviceptr)scales, (float[]){2, 0}, 2 * sizeof(float), stream));
    OK(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, 3, scales, a, 2, b, 3, scales + 1, c,
                   2));
    EXPECT_FLOATS(c, 12, 16, -14, -16);
}

START_TEST(batches_step_or_follow_pointers)
{
    cublasHandle_t handle = new_handle();
    float *a = UPLOAD(A);
    float *b = UPLOAD(B);
    float *c = UPLOAD(NANS);
    OK(cublasSgemmStridedBatched(handle, CUBLAS_OP_N, CUBLAS_OP_N, 2, 1, 3, &ONE, a, 2, 0, b, 3, 3,
                                 &ZERO, c, 2, 2, 2));
    EXPECT_FLOATS(c, 6, 8, -7, -8);
    const float *lefts[] = {a, a};
    const float *rights[] = {b + 3, b};
    float *outputs[] = {c, c + 2};
    OK(cublasSgemmBatched(handle, CUBLAS_OP_N, CUBLAS_OP_N, 2, 1, 3, &ONE, UPLOAD(lefts), 2,
                          UPLOAD(rights), 3, &ZERO, UPLOAD(outputs), 2, 2));
    EXPECT_FLOATS(c, -7, -8, 6, 8);
}

START_TEST(fp16_sums_in_fp32_and_overflows_only_when_stored)
{
    enum {
        HALF_ONE = 0x3c00,
        HALF_MAX = 0x7bff,
        HALF_INFINITY = 0x7c00,
        HALF_LEAST = 1,
        SIGN = 0x8000
    };
    const uint16_t rows[] = {HALF_MAX, HALF_MAX,   SIGN | HALF_MAX, HALF_MAX,  HALF_MAX,
                             0,        HALF_LEAST, HALF_LEAST,      HALF_LEAST};
    const uint16_t ones[] = {HALF_ONE, HALF_ONE, HALF_ONE};
    uint16_t sums[3];
    cublasHandle_t handle = new_handle();
    void *c = UPLOAD(ones);
    OK(cublasGemmEx(handle, CUBLAS_OP_T, CUBLAS_OP_N, 3, 1, 3, &ONE, UPLOAD(rows), CUDA_R_16F, 3,
                    UPLOAD(ones), CUDA_R_16F, 3, &ZERO, c, CUDA_R_16F, 3, CUBLAS_COMPUTE_32F,
                    CUBLAS_GEMM_DEFAULT));
    download(sums, (CUdeviceptr)c, sizeof sums);
    ck_assert(sums[0] == HALF_MAX && sums[1] == HALF_INFINITY && sums[2] == 3 * HALF_LEAST);
}

START_TEST(vectors_take_increments)
{
    cublasHandle_t handle = new_handle();
    float *a = UPLOAD(A);
    float *y = UPLOAD(NANS);
    float dot = 0;
    OK(cublasSgemv(handle, CUBLAS_OP_N, 2, 3, &ONE, a, 2, UPLOAD(B), 1, &ZERO, y, -1));
    EXPECT_FLOATS(y, 8, 6);
    OK(cublasSdot(handle, 3, a, 2, a + 1, 2, &dot));
    ck_assert_float_eq(dot, 1 * 2 + 3 * 4 + 5 * 6);
}

START_TEST(a_product_out_of_bounds_faults)
{
    watch_stderr();
    cublasHandle_t handle = new_handle();
    OK(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, 3, &ONE, UPLOAD(A), 3, UPLOAD(B), 3,
                   &ZERO, UPLOAD(NANS), 2));
    FAILS(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, beta_zero_ignores_c_and_other_betas_add_it);
    tcase_add_test(tests, device_scales_are_read_in_stream_order);
    tcase_add_test(tests, batches_step_or_follow_pointers);
    tcase_add_test(tests, fp16_sums_in_fp32_and_overflows_only_when_stored);
    tcase_add_test(tests, vectors_take_increments);
    tcase_add_test(tests, a_product_out_of_bounds_faults);
}

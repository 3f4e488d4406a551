/* Kernels that have no PTX, and the driver's error log. */
#include "tests/sim/fixture.h"

#include <cublas_v2.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    FIRST_VALUE = 5
};

/* Has machine code alone. Takes two pointers. */
static void launch_unrun(CUdeviceptr first, CUdeviceptr second)
{
    CUmodule module = NULL;
    CUfunction function = NULL;
    void *params[] = {&first, &second};
    char program[PATH_MAX];
    char cubin[2 * PATH_MAX];
    ck_assert_ptr_nonnull(realpath("/proc/self/exe", program));
    snprintf(cubin, sizeof cubin, "%s.cubin", program);
    OK(cuModuleLoad(&module, cubin));
    OK(cuModuleGetFunction(&function, module, "copy_word"));
    OK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL, params, NULL));
}

static uint32_t word_after_add_one(void)
{
    CUdeviceptr word = new_word(FIRST_VALUE);
    OK(add_one(load_add_one(), word, word, NULL));
    return read_word(word);
}

START_TEST(it_stops_all_kernels_with_one_message)
{
    int messages = watch_stderr();
    start(SCHEDULES[_i]);
    ck_assert_uint_eq(word_after_add_one(), FIRST_VALUE + 1);
    launch_unrun(0, 0);
    launch_unrun(0, 0);
    ck_assert_uint_eq(word_after_add_one(), FIRST_VALUE);
    const char *text = text_of(messages);
    ck_assert_ptr_nonnull(strstr(text, "copy_word"));
    ck_assert_str_eq(strchr(text, '\n'), "\n");
}

START_TEST(it_stops_products_too)
{
    const float values[] = {1, 2};
    float result = 0;
    cublasHandle_t handle = NULL;
    watch_stderr();
    start("lazy");
    OK(cublasCreate(&handle));
    float *two = (float *)upload(&values[1], sizeof(float));
    launch_unrun(0, 0);
    OK(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, values, two, 1, two, 1, values, two,
                   1));
    download(&result, (CUdeviceptr)two, sizeof result);
    ck_assert_float_eq(result, 2);
}

START_TEST(the_other_kernels_run_on_request)
{
    int messages = watch_stderr();
    setenv("SIM_KERNELS", "run", 1);
    start("lazy");
    CUdeviceptr large = new_word(UINT32_MAX);
    launch_unrun(large, large);
    ck_assert_uint_eq(word_after_add_one(), FIRST_VALUE + 1);
    ck_assert_uint_eq(read_word(large), UINT32_MAX);
    ck_assert_ptr_nonnull(strstr(text_of(messages), "copy_word has no PTX"));
}

START_TEST(it_clears_stale_scalars_and_keeps_counts)
{
    watch_stderr();
    start(SCHEDULES[_i]);
    float stale[] = {-1, NAN, -3};
    CUdeviceptr result = upload(stale, sizeof stale);
    CUdeviceptr count = new_word(FIRST_VALUE);
    launch_unrun(count, result);
    download(stale, result, sizeof stale);
    ck_assert_mem_eq(stale, ((float[]){0, 0, -3}), sizeof stale);
    ck_assert_uint_eq(read_word(count), FIRST_VALUE);
}

START_TEST(memory_that_was_never_written_turns_to_zeros)
{
    CUdeviceptr before = 0;
    CUdeviceptr after = 0;
    watch_stderr();
    start("lazy");
    OK(cuMemAlloc(&before, sizeof(uint32_t)));
    ck_assert_uint_ne(read_word(before), 0);
    launch_unrun(0, 0);
    OK(cuMemAlloc(&after, sizeof(uint32_t)));
    ck_assert_uint_eq(read_word(before), 0);
    ck_assert_uint_eq(read_word(after), 0);
}

// NOLINTNEXTLINE(readability-non-const-parameter): the type is the driver's.
static void on_message(void *data, CUlogLevel level, char *message, size_t length)
{
    (void)data, (void)level, (void)message, (void)length;
}

START_TEST(a_log_callback_is_unregistered_once)
{
    CUlogsCallbackHandle callback = NULL;
    FAILS(cuLogsRegisterCallback(NULL, NULL, &callback), CUDA_ERROR_INVALID_VALUE);
    OK(cuLogsRegisterCallback(on_message, NULL, &callback));
    OK(cuLogsUnregisterCallback(callback));
    FAILS(cuLogsUnregisterCallback(callback), CUDA_ERROR_INVALID_VALUE);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, it_stops_all_kernels_with_one_message, 0, SCHEDULE_COUNT);
    tcase_add_test(tests, it_stops_products_too);
    tcase_add_test(tests, the_other_kernels_run_on_request);
    tcase_add_loop_test(tests, it_clears_stale_scalars_and_keeps_counts, 0, SCHEDULE_COUNT);
    tcase_add_test(tests, memory_that_was_never_written_turns_to_zeros);
    tcase_add_test(tests, a_log_callback_is_unregistered_once);
}

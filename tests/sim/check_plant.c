/* SIM_PLANT. */
#include "tests/sim/fixture.h"

#include <cublas_v2.h>
#include <math.h>

enum {
    WORDS = 3,
    RUNS = 3,
};

static const char *const BAD_CHOICES[] = {
    "add_one",
    ":1:0:fp32:nan",
    "add_one:0:0:fp32:nan",
    "add_one:1:-4:fp32:nan",
    "add_one:1:0:int32:nan",
    "add_one:1:0:fp32:7",
    "add_one:1:0:fp32:nan:",
};

START_TEST(a_bad_choice_is_named)
{
    int messages = watch_stderr();
    setenv("SIM_PLANT", BAD_CHOICES[_i], 1);
    FAILS(cuInit(0), CUDA_ERROR_INVALID_VALUE);
    ck_assert_ptr_nonnull(strstr(text_of(messages), BAD_CHOICES[_i]));
}

/* Each run adds one to the row before it. */
static CUdeviceptr count_up(void)
{
    const uint32_t zeros[RUNS + 1][WORDS] = {0};
    CUdeviceptr rows = upload(zeros, sizeof zeros);
    CUfunction function = load_add_one();
    for (size_t run = 0; run < RUNS; run++) {
        CUdeviceptr from = rows + run * sizeof *zeros;
        CUdeviceptr to = from + sizeof *zeros;
        void *params[] = {&from, &to};
        OK(cuLaunchKernel(function, 1, 1, 1, WORDS, 1, 1, 0, NULL, params, NULL));
    }
    return rows;
}

static const struct {
    const char *choice;
    uint32_t word;
} PLANTS[] = {
    {"add_one:2:4:fp32:inf", 0x7f800000},
    {"add_one:2:4:fp32:-inf", 0xff800000},
    {"add_one:2:6:fp16:inf", 0x7c000002},
    {"add_one:2:4:bf16:-inf", 0x0000ff80},
};

START_TEST(only_the_chosen_element_changes_and_the_next_launch_reads_it)
{
    uint32_t word = PLANTS[_i].word;
    const uint32_t expected[RUNS + 1][WORDS] = {
        {0, 0, 0}, {1, 1, 1}, {2, word, 2}, {3, word + 1, 3}};
    uint32_t rows[RUNS + 1][WORDS];
    int messages = watch_stderr();
    setenv("SIM_PLANT", PLANTS[_i].choice, 1);
    start(SCHEDULES[_i % SCHEDULE_COUNT]);
    download(rows, count_up(), sizeof rows);
    ck_assert_mem_eq(rows, expected, sizeof rows);
    ck_assert_ptr_nonnull(strstr(text_of(messages), "planted"));
}

START_TEST(an_offset_passes_over_bytes_that_a_gemm_did_not_write)
{
    const float one = 1;
    const float zero = 0;
    const float factors[] = {2, 3};
    float row[] = {0, 0, 0};
    cublasHandle_t handle = NULL;
    watch_stderr();
    setenv("SIM_PLANT", "cublasSgemm_v2:1:4:fp32:nan", 1);
    start("lazy");
    OK(cublasCreate(&handle));
    const float *a = (float *)upload(factors, sizeof factors);
    CUdeviceptr c = upload(row, sizeof row);
    OK(add_one(load_add_one(), c, new_word(0), NULL));
    OK(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 2, 1, &one, a, 1, a, 1, &zero, (float *)c,
                   2));
    download(row, c, sizeof row);
    ck_assert(row[0] == 4 && row[1] == 0 && isnan(row[2]));
}

static const char *const UNWRITTEN[] = {
    "add_one:1:12:fp32:nan",
    "add_one:1:2:fp32:nan",
    "add_one:2:8:fp64:nan",
};

START_TEST(an_element_that_was_not_written_faults)
{
    int messages = watch_stderr();
    setenv("SIM_PLANT", UNWRITTEN[_i], 1);
    start("lazy");
    count_up();
    FAILS(cuCtxSynchronize(), CUDA_ERROR_LAUNCH_FAILED);
    ck_assert_ptr_nonnull(strstr(text_of(messages), "wrote no aligned"));
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_bad_choice_is_named, 0, COUNT_OF(BAD_CHOICES));
    tcase_add_loop_test(tests, only_the_chosen_element_changes_and_the_next_launch_reads_it, 0,
                        COUNT_OF(PLANTS));
    tcase_add_test(tests, an_offset_passes_over_bytes_that_a_gemm_did_not_write);
    tcase_add_loop_test(tests, an_element_that_was_not_written_faults, 0, COUNT_OF(UNWRITTEN));
}

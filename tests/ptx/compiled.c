/* The kernels of kernels.cu, from each kind of image, against plain C. */
#include "tests/ptx/fixture.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char *const images[] = {"plain_12", "lz4_12", "zstd_13", "debug_13", "lines_12"};
static const char *const cubins[] = {"cubin_12", "cubin_13"};

static struct ptx_module *open_image(const char *name)
{
    return ptx_module_open(read_image(name), DEVICE, &memory, &error);
}

static void run(struct ptx_module *module, const char *name, struct ptx_launch how)
{
    ck_assert_msg(launch(find_kernel(module, name), how) == PTX_OK, "%s", error.message);
}

START_TEST(reduces)
{
    enum {
        COUNT = 4000
    };
    struct {
        float *values;
        int count;
        float *total;
    } params = {allocate(COUNT * sizeof(float)), COUNT / 4, allocate(sizeof(float))};
    float expected = 0;
    for (int i = 0; i < COUNT; i++) {
        params.values[i] = (float)(i % 17);
        expected += params.values[i];
    }
    run(open_image(images[_i]), "sum",
        (struct ptx_launch){.grid = {3}, .block = {128}, .params = &params});
    ck_assert_float_eq(*params.total, expected);
}
END_TEST

START_TEST(diverges)
{
    enum {
        THREADS = 7 * 5 * 3
    };
    unsigned *steps = allocate(THREADS * sizeof *steps);
    struct ptx_launch how = {.block = {7, 5, 3}, .params = &steps};
    how.dynamic_shared_bytes = THREADS * sizeof *steps;
    run(open_image(images[_i]), "collatz", how);
    for (unsigned thread = 0; thread < THREADS; thread++) {
        unsigned count = 0;
        for (uint64_t n = thread + 1; n != 1; count++) {
            n = n % 2 ? 3 * n + 1 : n / 2;
        }
        ck_assert_uint_eq(steps[thread], count);
    }
}
END_TEST

START_TEST(calls_functions_and_keeps_variables)
{
    enum {
        THREADS = 40
    };
    static const int called[] = {0, 3, 1, 7, 3, 3, 8, 7, 21, 3, 55, 7};
    /* Static, because the kernel copies the padding too. */
    static struct {
        char tag;
        double weight;
        int digits[5];
        int *results;
    } params = {2, 10, {1, 2, 3, 4, 5}, NULL};
    params.results = allocate(THREADS * sizeof(int));
    struct ptx_module *module = open_image(images[_i]);
    run(module, "calls", (struct ptx_launch){.block = {THREADS}, .params = &params});
    for (int thread = 0; thread < THREADS; thread++) {
        ck_assert_int_eq(params.results[thread], called[thread % 12] * 100 + thread % 5 + 21);
    }
    uint64_t address = 0;
    size_t size = 0;
    ck_assert(ptx_module_variable(module, "launches", &address, &size, &error));
    ck_assert_uint_eq(size, sizeof(int));
    ck_assert_int_eq(*(int *)address, 41);
    ptx_module_close(module);
}
END_TEST

START_TEST(waiting_threads_make_progress)
{
    enum {
        BLOCKS = 50,
        THREADS = 64
    };
    struct ptx_module *module = open_image(images[_i]);
    unsigned *params[] = {allocate((BLOCKS + 1) * sizeof(unsigned)), allocate(sizeof(unsigned))};
    struct ptx_launch how = {.grid = {BLOCKS}, .block = {THREADS}, .params = params};
    how.seed = (uint64_t)_i;
    run(module, "locked_increment", how);
    ck_assert_uint_eq(*params[1], BLOCKS * THREADS);

    *params[0] = 1;
    *params[1] = 0;
    run(module, "chain", how);
    ck_assert_uint_eq(*params[1], BLOCKS * THREADS * (BLOCKS + 1));
}
END_TEST

START_TEST(runs_the_mathematics_library)
{
    enum {
        THREADS = 64
    };
    struct {
        float *x, *single;
        double *wide;
    } params = {allocate(THREADS * sizeof(float)), allocate(THREADS * sizeof(float)),
                allocate(THREADS * sizeof(double))};
    for (int i = 0; i < THREADS; i++) {
        params.x[i] = (float)i / 13 - 3;
    }
    run(open_image(images[_i]), "mathematics",
        (struct ptx_launch){.block = {THREADS}, .params = &params});
    for (int i = 0; i < THREADS; i++) {
        float x = params.x[i];
        double wide = x;
        ck_assert_float_eq_tol(params.single[i], expf(x) + sinf(x * 1e6F) + erff(x) + powf(1.5F, x),
                               1e-5F);
        ck_assert_double_eq_tol(params.wide[i], exp(wide) + cos(wide * 1e12) + cbrt(wide), 1e-13);
    }
}
END_TEST

START_TEST(prints_and_asserts)
{
    struct ptx_kernel *kernel = find_kernel(open_image(images[_i]), "report");
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    fflush(stdout);
    int saved = dup(STDOUT_FILENO);
    dup2(ends[1], STDOUT_FILENO);
    int limit = 1;
    enum ptx_status status = launch(kernel, (struct ptx_launch){.block = {2}, .params = &limit});
    dup2(saved, STDOUT_FILENO);
    char output[100] = "";
    ck_assert_int_gt(read(ends[0], output, sizeof output - 1), 0);
    ck_assert_str_eq(output, "thread   0 10000000000 0.50%\nthread   1 10000000000 0.50%\n");
    ck_assert_int_eq(status, PTX_ASSERT);
    ck_assert_ptr_nonnull(strstr(error.message, "`threadIdx.x < limit` failed at kernels.cu:"));
    ck_assert_ptr_nonnull(strstr(error.message, "thread (1,0,0)"));
}
END_TEST

START_TEST(machine_code_gives_the_same_layout_but_cannot_run)
{
    struct ptx_module *module = open_image(cubins[_i]);
    struct ptx_kernel *kernel = find_kernel(module, "sum");
    const struct ptx_kernel_info *infos[] = {
        ptx_kernel_info(kernel), ptx_kernel_info(find_kernel(open_image("plain_12"), "sum"))};
    const struct ptx_param layout[] = {{0, 8}, {8, 4}, {16, 8}};
    for (int i = 0; i < COUNT_OF(infos); i++) {
        ck_assert_int_eq(infos[i]->has_code, i);
        ck_assert_uint_eq(infos[i]->param_count, COUNT_OF(layout));
        ck_assert_int_eq(memcmp(infos[i]->params, layout, sizeof layout), 0);
        ck_assert_uint_eq(infos[i]->param_bytes, 24);
        ck_assert_uint_eq(infos[i]->static_shared_bytes, 8 * sizeof(float));
        ck_assert_uint_eq(infos[i]->max_threads_per_block, 256);
    }
    ck_assert_int_eq(launch(kernel, (struct ptx_launch){0}), PTX_NO_CODE);
    ck_assert_ptr_null(ptx_module_kernel(module, "absent", &error));
    ck_assert_int_eq(error.status, PTX_NOT_FOUND);
    uint64_t address = 0;
    size_t size = 0;
    ck_assert(ptx_module_variable(module, "launches", &address, &size, &error));
    ck_assert_int_eq(*(int *)address, 40);
}
END_TEST

START_TEST(newer_ptx_stands_in_only_for_machine_code_that_would_run)
{
    const struct {
        uint32_t magic, version;
        const void *fatbin, *unused;
    } wrapper = {0x466243b1, 1, read_image("lz4_12"), NULL};
    ck_assert_ptr_null(ptx_module_open(&wrapper, 80, &memory, &error));
    ck_assert_int_eq(error.status, PTX_NO_CODE);

    struct ptx_module *module = ptx_module_open(&wrapper, DEVICE, &memory, &error);
    struct ptx_kernel *kernel = find_kernel(module, "only_on_hopper");
    ck_assert_uint_eq(ptx_kernel_info(kernel)->target, 120);
    ck_assert_int_eq(launch(kernel, (struct ptx_launch){0}), PTX_UNSUPPORTED);
}
END_TEST

START_TEST(a_damaged_entry_is_refused)
{
    unsigned char *image = read_image("zstd_13");
    size_t size = ptx_image_size(image);
    memset(image + size / 2, 0, size / 2);
    struct ptx_module *module = ptx_module_open(image, DEVICE, &memory, &error);
    ck_assert_ptr_null(ptx_module_kernel(module, "sum", &error));
    ck_assert_int_eq(error.status, PTX_INVALID_IMAGE);
}
END_TEST

TCase *compiled_tests(void)
{
    TCase *tests = tcase_create("compiled");
    tcase_add_loop_test(tests, reduces, 0, COUNT_OF(images));
    tcase_add_loop_test(tests, diverges, 0, COUNT_OF(images));
    tcase_add_loop_test(tests, calls_functions_and_keeps_variables, 0, COUNT_OF(images));
    tcase_add_loop_test(tests, waiting_threads_make_progress, 0, COUNT_OF(images));
    tcase_add_loop_test(tests, runs_the_mathematics_library, 0, COUNT_OF(images));
    tcase_add_loop_test(tests, prints_and_asserts, 0, COUNT_OF(images));
    tcase_add_loop_test(tests, machine_code_gives_the_same_layout_but_cannot_run, 0,
                        COUNT_OF(cubins));
    tcase_add_test(tests, newer_ptx_stands_in_only_for_machine_code_that_would_run);
    tcase_add_test(tests, a_damaged_entry_is_refused);
    return tests;
}

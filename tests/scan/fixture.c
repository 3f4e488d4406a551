#include "tests/scan/fixture.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/loader/driver.h"

struct gpu gpu;

bool is_real_gpu(void)
{
    const char *count = getenv("LIBGUARD_REAL_GPUS");
    return count != NULL && strcmp(count, "0") != 0;
}

/* Not by $ORIGIN, which under a sanitizer is the folder of its runtime. */
static const char *simulated_driver(void)
{
    static char path[PATH_MAX];
    char program[PATH_MAX];
    ck_assert_ptr_nonnull(realpath("/proc/self/exe", program));
    snprintf(path, sizeof(path), "%s/../../lib/guard/sim/libcuda.so.1", dirname(program));
    return path;
}

static void load_driver(void)
{
    void *library = dlopen(is_real_gpu() ? "libcuda.so.1" : simulated_driver(), RTLD_NOW);
    ck_assert_msg(library != NULL, "%s", dlerror());
#define LOAD(name)                    \
    gpu.name = dlsym(library, #name); \
    ck_assert_msg(gpu.name != NULL, "the driver lacks " #name);
    TEST_DRIVER_FUNCTIONS(LOAD)
    ck_assert(driver_is_loaded());
}

void gpu_start(void)
{
    if (gpu.scanner != NULL) {
        return;
    }
    CUcontext context = NULL;
    load_driver();
    OK(gpu.cuInit(0));
    OK(gpu.cuDevicePrimaryCtxRetain(&context, 0));
    OK(gpu.cuCtxSetCurrent(context));
    for (int i = 0; i < STREAM_COUNT; i++) {
        OK(gpu.cuStreamCreate(&gpu.streams[i], CU_STREAM_NON_BLOCKING));
    }
    gpu.scanner = scanner_open(context);
    ck_assert_ptr_nonnull(gpu.scanner);
}

struct sample sample_create(const struct format *format, size_t size)
{
    struct sample sample = {.format = format, .size = size, .bytes = calloc(size, 1)};
    OK(gpu.cuMemAlloc_v2(&sample.address, size));
    return sample;
}

void sample_set(struct sample *sample, size_t offset, uint64_t bits)
{
    memcpy(sample->bytes + offset, &bits, sample->format->size);
}

void sample_upload(const struct sample *sample)
{
    OK(gpu.cuMemcpyHtoD_v2(sample->address, sample->bytes, sample->size));
    OK(gpu.cuCtxSynchronize());
}

void sample_destroy(struct sample *sample)
{
    OK(gpu.cuMemFree_v2(sample->address));
    free(sample->bytes);
}

/* Check writes to a file for each assertion that holds, so these busy paths only report failures.
 */
struct scan_ticket start_scan(const struct sample *sample, struct view view, CUstream stream)
{
    struct scan_ticket ticket;
    view.base += sample->address;
    if (!scanner_take_slot(gpu.scanner, &ticket)) {
        ck_abort_msg("no slot is free");
    }
    if (!scanner_launch(gpu.scanner, stream, &view, sample->format->dtype, ticket)) {
        ck_abort_msg("the launch failed");
    }
    return ticket;
}

struct scan_result take_result(struct scan_ticket ticket)
{
    struct scan_result result;
    if (!scanner_read(gpu.scanner, ticket, &result)) {
        ck_abort_msg("no result landed in slot %u", ticket.slot);
    }
    scanner_return_slot(gpu.scanner, ticket);
    return result;
}

void expect_result(const struct sample *sample, struct view view, struct scan_result found,
                   struct scan_result expected)
{
#define EXPECT_FIELD(field)                                                                  \
    if (found.field != expected.field) {                                                     \
        ck_abort_msg("%s at offset %" PRIu64 ", runs of %" PRIu64 " bytes, %u axes: " #field \
                     " is %#" PRIx64 ", not %#" PRIx64,                                      \
                     sample->format->name, view.base, view.run, view.rank, found.field,      \
                     expected.field);                                                        \
    }
    EXPECT_FIELD(nan_count)
    EXPECT_FIELD(inf_count)
    EXPECT_FIELD(negative_inf_count)
    EXPECT_FIELD(subnormal_count)
    EXPECT_FIELD(zero_count)
    EXPECT_FIELD(first_bad)
    EXPECT_FIELD(last_bad)
    EXPECT_FIELD(abs_min)
    EXPECT_FIELD(abs_max)
    EXPECT_FIELD(checksum)
    if (memcmp(&found, &expected, sizeof(found)) != 0) {
        ck_abort_msg("the results differ in a field that is not listed here");
    }
}

void expect_reference(const struct sample *sample, struct view view, struct scan_result found)
{
    expect_result(sample, view, found, reference_scan(sample->format, sample->bytes, &view));
}

struct scan_result check_scan(const struct sample *sample, struct view view)
{
    struct scan_ticket ticket = start_scan(sample, view, gpu.streams[0]);
    OK(gpu.cuCtxSynchronize());
    struct scan_map map = *scanner_map(gpu.scanner, ticket);
    struct scan_result found = take_result(ticket);
    expect_reference(sample, view, found);
    if (found.nan_count + found.inf_count > found.negative_inf_count) {
        struct scan_map expected = reference_map(sample->format, sample->bytes, &view);
        ck_assert_mem_eq(&map, &expected, sizeof(map));
    }
    return found;
}

TCase *add_gpu_case(Suite *suite, const char *name)
{
    TCase *tests = tcase_create(name);
    tcase_add_checked_fixture(tests, gpu_start, NULL);
    suite_add_tcase(suite, tests);
    return tests;
}

int main(void)
{
    /* The simulator then runs streams and thread blocks in a shuffled order. */
    setenv("SIM_SCHEDULE", "seed:1", 0);

    Suite *suite = suite_create("scan");
    add_image_tests(suite);
    add_pattern_tests(suite);
    add_shape_tests(suite);
    add_batch_tests(suite);
    add_slot_tests(suite);
    SRunner *runner = srunner_create(suite);
    /* A real driver takes too long to start for each test to have its own. */
    srunner_set_fork_status(runner, CK_NOFORK);
    srunner_run_all(runner, CK_ENV);
    bool has_passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return has_passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

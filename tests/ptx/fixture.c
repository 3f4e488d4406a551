#include "tests/ptx/fixture.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_REGIONS = 1024,
    ALIGNMENT = 256,
    MAX_BLOCK = 1024
};

static struct ptx_region regions[MAX_REGIONS];
static size_t region_count;

void *allocate(size_t size)
{
    unsigned char *bytes = aligned_alloc(ALIGNMENT, (size / ALIGNMENT + 2) * ALIGNMENT);
    ck_assert(bytes && region_count < MAX_REGIONS);
    regions[region_count++] = (struct ptx_region){(uintptr_t)bytes, size, bytes};
    return memset(bytes, 0, size);
}

static uint64_t allocate_variable(void *owner, size_t size)
{
    (void)owner;
    return (uintptr_t)allocate(size);
}

static bool find_region(void *owner, uint64_t address, struct ptx_region *region)
{
    (void)owner;
    for (size_t i = 0; i < region_count; i++) {
        if (address - regions[i].base < regions[i].size) {
            *region = regions[i];
            return true;
        }
    }
    return false;
}

struct ptx_memory memory = {.find_region = find_region, .allocate = allocate_variable};
struct ptx_error error;

void *read_image(const char *name)
{
    char program[PATH_MAX] = "";
    ck_assert_int_gt(readlink("/proc/self/exe", program, sizeof program - 1), 0);
    char *path = NULL;
    int directory_length = (int)(strrchr(program, '/') - program);
    ck_assert_int_gt(asprintf(&path, "%.*s/%s.image", directory_length, program, name), 0);
    FILE *file = fopen(path, "rb");
    ck_assert_msg(file, "cannot open %s", path);
    const size_t capacity = 1 << 22;
    void *image = allocate(capacity);
    ck_assert_uint_lt(fread(image, 1, capacity, file), capacity);
    fclose(file);
    free(path);
    return image;
}

struct ptx_kernel *find_kernel(struct ptx_module *module, const char *name)
{
    ck_assert_msg(module, "%s", error.message);
    struct ptx_kernel *kernel = ptx_module_kernel(module, name, &error);
    ck_assert_msg(kernel, "%s", error.message);
    return kernel;
}

enum ptx_status launch(struct ptx_kernel *kernel, struct ptx_launch how)
{
    for (int axis = 0; axis < COUNT_OF(how.grid); axis++) {
        how.grid[axis] += how.grid[axis] == 0;
        how.block[axis] += how.block[axis] == 0;
    }
    struct ptx_run *run = NULL;
    do {
        if (!ptx_kernel_advance(kernel, &how, &run, &error)) {
            return error.status;
        }
    } while (run);
    return PTX_OK;
}

static const char prologue[] =
    ".version 8.8\n.target sm_90\n.address_size 64\n"
    ".const .u32 table[2] = {1, 2};\n"
    ".func (.reg .b32 sum) add_two(.reg .b32 x, .reg .b32 y) { add.s32 sum, x, y; }\n"
    ".func forever() { call forever; }\n"
    ".entry snippet(.param .u64 buffer) {\n"
    ".reg .b64 %a, %b, %c, %d, %own, %x; .reg .b32 %a32, %b32, %c32, %d32, %t;\n"
    ".reg .b16 %a16, %b16, %c16, %d16; .reg .pred %p, %q;\n"
    "ld.param.u64 %own, [buffer]; mov.u32 %t, %ctaid.x; mad.lo.u32 %t, %t, %ntid.x, %tid.x;\n"
    "mad.wide.u32 %own, %t, 32, %own; ld.v2.u64 {%a, %b}, [%own]; ld.u64 %c, [%own+16];\n"
    "cvt.u32.u64 %a32, %a; cvt.u32.u64 %b32, %b; cvt.u32.u64 %c32, %c;\n"
    "mov.b64 {%a16, _, _, _}, %a; mov.b64 {%b16, _, _, _}, %b; mov.b64 {%c16, _, _, _}, %c;\n"
    "mov.b64 %d, 0; mov.b32 %d32, 0; mov.b16 %d16, 0;\n";
static const char epilogue[] = "cvt.u64.u32 %x, %d32; or.b64 %d, %d, %x;\n"
                               "cvt.u64.u16 %x, %d16; or.b64 %d, %d, %x; st.u64 [%own+24], %d; }";

struct ptx_kernel *snippet(const char *body)
{
    size_t size = sizeof prologue + strlen(body) + sizeof epilogue;
    char *text = allocate(size);
    snprintf(text, size, "%s%s\n%s", prologue, body, epilogue);
    return find_kernel(ptx_module_open(text, DEVICE, &memory, &error), "snippet");
}

enum ptx_status run_snippet(const char *body, struct words *words, uint32_t threads)
{
    uint32_t block = threads < MAX_BLOCK ? threads : MAX_BLOCK;
    return launch(
        snippet(body),
        (struct ptx_launch){.grid = {threads / block}, .block = {block}, .params = &words});
}

int main(void)
{
    Suite *suite = suite_create("ptx");
    suite_add_tcase(suite, instruction_tests());
    suite_add_tcase(suite, format_tests());
    suite_add_tcase(suite, thread_tests());
    suite_add_tcase(suite, failure_tests());
    suite_add_tcase(suite, compiled_tests());
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failures = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* Input past a limit of docs/architecture.md is refused, and input at the limit is still read. */
#include <elf.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "common/base/heap.h"
#include "common/launch/kernel_name.h"
#include "interpose/kernels/cubin_ptx.h"
#include "interpose/kernels/pointer_uses.h"
#include "tests/unit/fixture.h"

#define PTX_SECTION ".nv_debug_ptx_txt"

enum {
    SMALL_STACK_SIZE = 32 << 10,
    TEXT_SIZE = 4 << 20,
    THOUSANDS = 5000
};

static struct text long_text(void)
{
    static char storage[TEXT_SIZE];
    return TEXT_IN(storage);
}

static void repeat(struct text *text, const char *part, size_t count)
{
    while (count-- > 0) {
        text_add_string(text, part);
    }
}

static const char *nested(const char *start, const char *opening, const char *middle,
                          const char *closing, size_t depth, const char *end)
{
    struct text text = long_text();
    text_add_string(&text, start);
    repeat(&text, opening, depth);
    text_add_string(&text, middle);
    repeat(&text, closing, depth);
    text_add_string(&text, end);
    return text.bytes;
}

static void *describe(void *symbol)
{
    static struct parameter parameter;
    static struct kernel kernel;
    parameter = (struct parameter){0};
    kernel = (struct kernel){.parameter_count = 1, .parameters = &parameter};
    kernel_describe(&kernel, symbol);
    return &kernel;
}

static const struct kernel *described_on_small_stack(const char *symbol)
{
    pthread_attr_t attributes;
    pthread_t thread;
    void *kernel = NULL;
    pthread_attr_init(&attributes);
    ck_assert_int_eq(pthread_attr_setstacksize(&attributes, SMALL_STACK_SIZE), 0);
    ck_assert_int_eq(pthread_create(&thread, &attributes, describe, (void *)symbol), 0);
    pthread_join(thread, &kernel);
    return kernel;
}

static const char *pointer_of_depth(size_t depth)
{
    return nested("_Z1f", "P", "i", "", depth, "");
}

START_TEST(a_deep_symbol_is_read_on_a_small_stack)
{
    const size_t depth = 1000;
    const struct kernel *kernel = described_on_small_stack(pointer_of_depth(depth));
    ck_assert_str_eq(kernel->name, "f");
    ck_assert_int_eq(kernel->parameters[0].kind, PARAMETER_POINTER);
    ck_assert_uint_eq(kernel->signature.parameters.length, strlen("int") + depth);
}
END_TEST

START_TEST(a_symbol_thousands_deep_is_left_as_it_is)
{
    const struct kernel *kernel = described_on_small_stack(pointer_of_depth(THOUSANDS));
    ck_assert_mem_eq(kernel->name, "_Z1fPPP", strlen("_Z1fPPP"));
    ck_assert_int_eq(kernel->parameters[0].kind, PARAMETER_UNTYPED);
}
END_TEST

START_TEST(the_longest_symbol_is_read_and_no_longer_one)
{
    const size_t parameters = LONGEST_SYMBOL - strlen("_Z1f");
    const char *longest = nested("_Z1f", "i", "", "", parameters, "");
    ck_assert_str_eq(described_on_small_stack(longest)->name, "f");
    const char *longer = nested("_Z1f", "i", "", "", parameters + 1, "");
    ck_assert_uint_eq(strlen(described_on_small_stack(longer)->signature.text), LONGEST_SYMBOL);
}
END_TEST

/* f(a<int>, a<a<int>, a<int> >, ...), where each parameter holds the one before it twice. */
static const char *doubling(size_t times)
{
    static const char DIGITS[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    struct text text = long_text();
    text_add(&text, "_Z1f1aIiE");
    for (size_t i = 0; i < times; i++) {
        text_add(&text, "S_IS%c_S%c_E", DIGITS[i], DIGITS[i]);
    }
    return text.bytes;
}

START_TEST(a_name_of_terabytes_is_given_up)
{
    ck_assert_str_eq(demangle(doubling(1)), "f(a<int>, a<a<int>, a<int> >)");
    ck_assert_mem_eq(demangle(doubling(9)), "f(a<int>, ", strlen("f(a<int>, "));
    const char *symbol = doubling(36);
    ck_assert_str_eq(demangle(symbol), symbol);
}
END_TEST

START_TEST(templates_are_looked_into_sixteen_deep)
{
    const char *carried = nested("f<", "ReduceOp<", "Sum", ">", 16, ">()");
    ck_assert_str_eq(described_on_small_stack(carried)->name, "f<Sum>");
    carried = nested("f<", "ReduceOp<", "Sum", ">", 17, ">()");
    ck_assert_str_eq(described_on_small_stack(carried)->name, "f<ReduceOp>");

    const size_t depths[] = {16, 17, THOUSANDS};
    for (size_t i = 0; i < COUNT_OF(depths); i++) {
        const char *type = nested("", "std::conditional<true, ", "float", ">::type", depths[i], "");
        struct element element = element_of_type((struct span){type, strlen(type)});
        ck_assert_int_eq(element.dtype, i == 0 ? DTYPE_F32 : DTYPE_UNKNOWN);
    }
}
END_TEST

static uint64_t number_in(const char *text)
{
    return span_number((struct span){text, strlen(text)});
}

START_TEST(a_huge_number_in_a_name_does_not_wrap)
{
    ck_assert_uint_eq(number_in("4294967295u"), UINT32_MAX);
    ck_assert_uint_eq(number_in("4294967296"), 0);
    ck_assert_uint_eq(number_in("18446744073709551620"), 0);
}
END_TEST

START_TEST(an_array_that_no_memory_holds_does_not_wrap)
{
    const uint64_t base = 4096;
    const struct axis wrapping[] = {
        {(UINT64_C(1) << 32) + 1, INT64_C(1) << 32}, {2, INT64_MIN}, {2, INT64_MAX}};
    for (size_t i = 0; i < COUNT_OF(wrapping); i++) {
        struct view view;
        ck_assert(!view_of_array(&view, base, sizeof(float), &wrapping[i], 1));
        ck_assert_uint_eq(view_range(&view).end, base + VIEW_TOO_LARGE);
    }
}
END_TEST

/* The moves stand in reverse order, so each pass over the text takes the pointer one further. */
static struct pointer_uses uses_after_moves(int moves)
{
    struct text text = long_text();
    text_add(&text, ".entry k(\n.param .u64 .ptr r0\n)\nst.global.b32 [r%d], 1;\n", moves);
    for (int i = moves; i > 0; i--) {
        text_add(&text, "mov.b64 r%d, r%d;\n", i, i - 1);
    }
    return pointer_uses_in((struct span){text.bytes, text.length});
}

START_TEST(ptx_that_does_not_settle_says_nothing)
{
    ck_assert_uint_eq(uses_after_moves(31).stored, 1);
    ck_assert_uint_eq(uses_after_moves(32).stored, 0);
    ck_assert_uint_eq(uses_after_moves(THOUSANDS).stored, 0);
}
END_TEST

static size_t ptx_found_of(size_t size)
{
    struct cubin {
        Elf64_Ehdr header;
        Elf64_Shdr sections[2];
        char names[sizeof(PTX_SECTION)];
    } *cubin = heap_allocate(sizeof(*cubin) + size);
    *cubin = (struct cubin){
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64},
                   .e_shoff = offsetof(struct cubin, sections),
                   .e_shnum = 2},
        .sections = {{.sh_name = 1, .sh_offset = offsetof(struct cubin, names)},
                     {.sh_offset = sizeof(*cubin), .sh_size = size}},
        .names = PTX_SECTION,
    };
    size_t found = ptx_in_cubin((struct span){(char *)cubin, sizeof(*cubin) + size}).length;
    heap_free(cubin);
    return found;
}

START_TEST(ptx_of_over_four_mebibytes_is_not_read)
{
    const size_t most = 4 << 20;
    ck_assert_uint_eq(ptx_found_of(most), most);
    ck_assert_uint_eq(ptx_found_of(most + 1), 0);
}
END_TEST

RUN_TESTS("limits", a_deep_symbol_is_read_on_a_small_stack,
          a_symbol_thousands_deep_is_left_as_it_is, the_longest_symbol_is_read_and_no_longer_one,
          a_name_of_terabytes_is_given_up, templates_are_looked_into_sixteen_deep,
          a_huge_number_in_a_name_does_not_wrap, an_array_that_no_memory_holds_does_not_wrap,
          ptx_that_does_not_settle_says_nothing, ptx_of_over_four_mebibytes_is_not_read)

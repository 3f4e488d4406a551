/* Sizes, offsets and strides. Each sample ends with its view, where a stray read would fault. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "tests/scan/fixture.h"

enum {
    ROUNDS = 40,
    MAX_OFFSET = 2 * SCAN_VECTOR_BYTES,
    MAX_SIZE_LOG2 = 17, /* of bytes: more than one pass of the simulator's largest grid */
    MAX_RUN_ELEMENTS = 9,
    MAX_AXIS_COUNT = 6,
    MAX_GAP = 20,
    MAX_SPECIALS = 4,
    SHORT_BYTES = 3 * SCAN_VECTOR_BYTES,
    LARGE_BYTES = 32 << 20, /* several passes of a real GPU's largest grid */
    NAN_BYTE = 0xff,        /* repeated, it is a NaN in every format */
};

static uint64_t random_bits(void)
{
    return (uint64_t)mrand48() << (sizeof(uint32_t) * CHAR_BIT) | (uint32_t)mrand48();
}

static uint64_t random_below(uint64_t limit)
{
    return limit > 0 ? random_bits() % limit : 0;
}

/* Not too near zero or the limit, so that a planted value decides the result. */
static uint64_t random_ordinary(const struct format *format)
{
    uint64_t exponent = 2 + random_below((1U << format->exponent_bits) - 4);
    uint64_t sign_and_exponent = random_below(2) << format->exponent_bits | exponent;
    return sign_and_exponent << format->mantissa_bits |
           random_below((uint64_t)1 << format->mantissa_bits);
}

/* A zero, a subnormal, an inf or a NaN, of either sign. */
static uint64_t random_special(const struct format *format)
{
    uint64_t full_mantissa = ((uint64_t)1 << format->mantissa_bits) - 1;
    uint64_t mantissas[] = {0, full_mantissa, random_bits() & full_mantissa};
    uint64_t exponent = random_below(2) * ((1U << format->exponent_bits) - 1);
    uint64_t sign_and_exponent = random_below(2) << format->exponent_bits | exponent;
    return sign_and_exponent << format->mantissa_bits |
           mantissas[random_below(COUNT_OF(mantissas))];
}

/* Every byte outside the view is part of a NaN, so that reading one shows. */
static void check_random_contents(const struct format *format, struct view view)
{
    struct sample sample = sample_create(format, view_range(&view).end);
    uint64_t count = view_size(&view) / format->size;
    memset(sample.bytes, NAN_BYTE, sample.size);
    for (uint64_t i = 0; i < count; i++) {
        sample_set(&sample, view_address(&view, i * format->size), random_ordinary(format));
    }
    for (uint64_t left = random_below(MAX_SPECIALS + 1); left > 0; left--) {
        uint64_t offset = view_address(&view, random_below(count) * format->size);
        sample_set(&sample, offset, random_special(format));
    }
    sample_upload(&sample);
    check_scan(&sample, view);
    sample_destroy(&sample);
}

static uint64_t random_padding(const struct format *format, uint64_t limit, bool is_aligned)
{
    uint64_t bytes = random_below(limit);
    return is_aligned ? bytes - bytes % format->size : bytes;
}

START_TEST(every_short_length_at_every_offset)
{
    const struct format *format = &FORMATS[_i];
    srand48(_i);
    for (uint64_t offset = 0; offset < SCAN_VECTOR_BYTES; offset++) {
        for (uint64_t size = format->size; size <= SHORT_BYTES; size += format->size) {
            check_random_contents(format, view_of_bytes(offset, size));
        }
    }
}
END_TEST

START_TEST(random_sizes_and_offsets)
{
    const struct format *format = &FORMATS[_i];
    srand48(_i);
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t limit = (uint64_t)1 << (MAX_SIZE_LOG2 - round % MAX_SIZE_LOG2);
        uint64_t count = 1 + random_below(limit) / format->size;
        uint64_t offset = random_padding(format, MAX_OFFSET, round % 2 == 0);
        check_random_contents(format, view_of_bytes(offset, count * format->size));
    }
}
END_TEST

/* Each thread of the grid meets several, and its first and last do not tell of the others. */
START_TEST(bad_stretches_are_all_in_the_map)
{
    const struct format *format = &FORMATS[_i];
    srand48(_i);
    struct sample sample = sample_create(format, (1 << MAX_SIZE_LOG2) - format->size);
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t start = random_below(sample.size / format->size) * format->size;
        memset(sample.bytes + start, NAN_BYTE, min_u64(sample.size - start, sample.size / ROUNDS));
    }
    sample_upload(&sample);
    ck_assert_uint_gt(check_scan(&sample, view_of_bytes(0, sample.size)).nan_count, 0);
    sample_destroy(&sample);
}
END_TEST

START_TEST(random_strided_views)
{
    const struct format *format = &FORMATS[_i];
    srand48(_i);
    for (int round = 0; round < ROUNDS; round++) {
        bool is_aligned = random_below(2) == 0;
        struct view view = {
            .base = random_padding(format, MAX_OFFSET, is_aligned),
            .run = (1 + random_below(MAX_RUN_ELEMENTS)) * format->size,
            .rank = 1 + round % VIEW_MAX_RANK,
        };
        uint64_t span = view.run;
        for (uint32_t axis = 0; axis < view.rank; axis++) {
            uint64_t stride = span + random_padding(format, MAX_GAP, is_aligned);
            uint64_t count = 2 + random_below(MAX_AXIS_COUNT - 1);
            view.axes[axis] = (struct axis){count, (int64_t)stride};
            span += (count - 1) * stride;
        }
        check_random_contents(format, view);
    }
}
END_TEST

START_TEST(an_empty_view_finds_nothing)
{
    struct sample sample = sample_create(&FORMATS[_i], SCAN_VECTOR_BYTES);
    memset(sample.bytes, NAN_BYTE, sample.size);
    sample_upload(&sample);
    ck_assert_uint_eq(check_scan(&sample, view_of_bytes(1, 0)).first_bad, SCAN_NO_INDEX);
    sample_destroy(&sample);
}
END_TEST

START_TEST(a_buffer_that_keeps_every_block_busy)
{
    srand48(_i);
    check_random_contents(&FORMATS[_i], view_of_bytes(FORMATS[_i].size, LARGE_BYTES));
}
END_TEST

/* The buffer is one byte over and over, so the reference for all of it follows from that for one.
 */
static void check_repeated_byte(const struct sample *sample, struct view view, unsigned char byte,
                                uint64_t nan_index)
{
    const unsigned char nan = NAN_BYTE;
    const struct view one_byte = view_of_bytes(0, 1);
    const uint64_t count = view_size(&view);
    struct scan_result each = reference_scan(sample->format, &byte, &one_byte);
    struct scan_result expected = each;
    expected.nan_count = each.nan_count * (count - 1) + 1;
    expected.subnormal_count = each.subnormal_count * (count - 1);
    expected.zero_count = each.zero_count * (count - 1);
    expected.first_bad = each.nan_count > 0 ? 0 : nan_index;
    expected.last_bad = each.nan_count > 0 ? count - 1 : nan_index;
    /* The first n odd numbers add up to n squared. */
    expected.checksum = byte * count * count + (uint64_t)(nan - byte) * (2 * nan_index + 1);

    OK(gpu.cuMemsetD8_v2(sample->address, byte, sample->size));
    OK(gpu.cuMemsetD8_v2(sample->address + view_address(&view, nan_index), nan, 1));
    OK(gpu.cuCtxSynchronize());
    struct scan_ticket ticket = start_scan(sample, view, gpu.streams[0]);
    OK(gpu.cuCtxSynchronize());
    expect_result(sample, view, take_result(ticket), expected);
}

/* As one range, and as two rows with a gap between them. */
static void check_two_long_rows(uint64_t row)
{
    const unsigned char subnormal = 1;
    const uint64_t gap = 3;
    struct sample sample = {.format = format_for(DTYPE_F8_E5M2), .size = 2 * row + gap};
    const struct view whole = view_of_bytes(1, sample.size - 1);
    const struct view rows = {.run = row, .rank = 1, .axes = {{2, (int64_t)(row + gap)}}};
    OK(gpu.cuMemAlloc_v2(&sample.address, sample.size));
    check_repeated_byte(&sample, whole, subnormal, 2 * row - 2);
    check_repeated_byte(&sample, whole, NAN_BYTE, 0);
    check_repeated_byte(&sample, rows, subnormal, 2 * row - 2);
    sample_destroy(&sample);
}

/* Shows on any device that the next test's expectations are right. */
START_TEST(repeated_bytes)
{
    check_two_long_rows(SCAN_MAX_THREADS * SHORT_BYTES + 1);
}
END_TEST

START_TEST(more_elements_than_32_bits_can_count)
{
    check_two_long_rows((uint64_t)INT32_MAX + SHORT_BYTES);
}
END_TEST

void add_shape_tests(Suite *suite)
{
    TCase *tests = add_gpu_case(suite, "shapes");
    tcase_add_loop_test(tests, every_short_length_at_every_offset, 0, FORMAT_COUNT);
    tcase_add_loop_test(tests, random_sizes_and_offsets, 0, FORMAT_COUNT);
    tcase_add_loop_test(tests, bad_stretches_are_all_in_the_map, 0, FORMAT_COUNT);
    tcase_add_loop_test(tests, random_strided_views, 0, FORMAT_COUNT);
    tcase_add_loop_test(tests, an_empty_view_finds_nothing, 0, FORMAT_COUNT);
    tcase_add_test(tests, repeated_bytes);
    if (is_real_gpu()) {
        TCase *large = add_gpu_case(suite, "large");
        tcase_add_loop_test(large, a_buffer_that_keeps_every_block_busy, 0, FORMAT_COUNT);
        tcase_add_test(large, more_elements_than_32_bits_can_count);
    }
}

/* The table and views, each against a model that is too simple to be wrong. */
#include <string.h>

#include "common/containers/table.h"
#include "common/model/view.h"
#include "tests/unit/fixture.h"

enum {
    ROUNDS = 20000,
    KEYS = 200,
    SPACE = 4096
};

START_TEST(table_agrees_with_an_array)
{
    static char values[KEYS];
    void *model[KEYS] = {0};
    struct table table = {0};
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t key = random_below(KEYS);
        if (random_below(2) == 0) {
            model[key] = &values[random_below(KEYS)];
            table_put(&table, key, model[key]);
        } else {
            ck_assert_ptr_eq(table_remove(&table, key), model[key]);
            model[key] = NULL;
        }
        key = random_below(KEYS);
        ck_assert_ptr_eq(table_get(&table, key), model[key]);
    }
}
END_TEST

enum {
    RANK = 3,
    MAX_COUNT = 4,
    MAX_STRIDE = 40,
    MAX_ELEMENT = 4
};

/* A random strided array, with zero and negative strides, and the bytes that it holds. */
static struct view random_view(bool bytes[SPACE])
{
    struct axis axes[RANK];
    uint64_t base = SPACE / 2 + random_below(MAX_STRIDE);
    uint64_t element = 1 + random_below(MAX_ELEMENT);
    uint64_t total = element;
    for (int i = 0; i < RANK; i++) {
        axes[i] = (struct axis){1 + random_below(MAX_COUNT),
                                (int64_t)random_below(2 * MAX_STRIDE) - MAX_STRIDE};
        total *= axes[i].count;
    }
    memset(bytes, 0, SPACE);
    for (uint64_t n = 0; n < total; n++) {
        uint64_t address = base + n % element;
        for (uint64_t rest = n / element, i = 0; i < RANK; rest /= axes[i++].count) {
            address += rest % axes[i].count * (uint64_t)axes[i].stride;
        }
        bytes[address] = true;
    }
    struct view view;
    ck_assert(view_of_array(&view, base, element, axes, RANK));
    return view;
}

START_TEST(a_view_holds_exactly_its_arrays_bytes)
{
    for (int round = 0; round < ROUNDS / MAX_COUNT; round++) {
        bool expected[SPACE];
        bool held[SPACE] = {0};
        struct view view = random_view(expected);
        for (uint64_t offset = 0; offset < view_size(&view); offset++) {
            held[view_address(&view, offset)] = true;
        }
        ck_assert_mem_eq(held, expected, SPACE);
    }
}
END_TEST

START_TEST(views_overlap_when_they_share_a_byte)
{
    int overlaps = 0;
    for (int round = 0; round < ROUNDS; round++) {
        bool first_bytes[SPACE];
        bool second_bytes[SPACE];
        struct view first = random_view(first_bytes);
        struct view second = random_view(second_bytes);
        bool shares = false;
        for (size_t i = 0; i < SPACE; i++) {
            shares |= first_bytes[i] && second_bytes[i];
        }
        overlaps += shares;
        ck_assert_int_eq(view_overlap(&first, &second), shares ? OVERLAP_YES : OVERLAP_NO);
    }
    ck_assert(overlaps > 0 && overlaps < ROUNDS);
}
END_TEST

START_TEST(column_slices_of_a_tall_matrix_are_told_apart)
{
    const struct axis rows = {1 << 20, 1024};
    const struct axis one = {1, 0};
    struct view left = view_of_rows(SPACE, 512, rows, one);
    struct view right = view_of_rows(SPACE + 512, 512, rows, one);
    struct view wider = view_of_rows(SPACE + 511, 512, rows, one);
    ck_assert_int_eq(view_overlap(&left, &right), OVERLAP_NO);
    ck_assert_int_eq(view_overlap(&left, &wider), OVERLAP_YES);
}
END_TEST

START_TEST(a_view_with_too_many_axes_becomes_its_range)
{
    const struct axis axes[] = {{2, 3}, {2, 10}, {2, 100}, {2, 1000}, {2, 10000}};
    struct view view;
    ck_assert(!view_of_array(&view, SPACE, 1, axes, COUNT_OF(axes)));
    ck_assert_uint_eq(view.rank, 0);
    ck_assert_uint_eq(view.run, 11114);
}
END_TEST

RUN_TESTS("containers", table_agrees_with_an_array, a_view_holds_exactly_its_arrays_bytes,
          views_overlap_when_they_share_a_byte, column_slices_of_a_tall_matrix_are_told_apart,
          a_view_with_too_many_axes_becomes_its_range)

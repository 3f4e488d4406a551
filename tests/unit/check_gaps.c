/* A tensor's gaps, against a map of its bytes. */
#include "reducers/memory/gaps.h"
#include "tests/unit/fixture.h"

enum {
    BASE = 0x1000,
    SIZE = 2048,
    TENSORS = 500,
    WRITES_PER_TENSOR = 8,
    MAX_RUN = 24,
    MAX_COUNT = 5,
    MAX_SPACING = 8,
};

static bool is_written[SIZE];

static struct view random_view(struct axis *rows)
{
    uint64_t run = 1 + random_below(MAX_RUN);
    *rows = (struct axis){1 + random_below(MAX_COUNT), (int64_t)(run + random_below(MAX_SPACING))};
    uint64_t slice = rows->count * (uint64_t)rows->stride + random_below(MAX_SPACING);
    struct axis slices = {1 + random_below(MAX_COUNT), (int64_t)slice};
    return view_of_rows(BASE + random_below(SIZE - slices.count * slice), run, *rows, slices);
}

static bool *byte_at(const struct view *view, uint64_t offset)
{
    return &is_written[view_address(view, offset) - BASE];
}

static bool has_mixed_line(const struct view *view, struct axis rows)
{
    uint64_t step = view_bytes_below(view, view->base + (uint64_t)rows.stride);
    for (uint64_t offset = step; offset < view_size(view); offset++) {
        if (offset / step % rows.count != 0 &&
            *byte_at(view, offset) != *byte_at(view, offset - step)) {
            return true;
        }
    }
    return false;
}

static void write_at_random(struct gaps *gaps)
{
    struct axis rows;
    struct view view = random_view(&rows);
    gaps_fill(gaps, &view);
    for (uint64_t offset = 0; offset < view_size(&view); offset++) {
        *byte_at(&view, offset) = true;
    }
}

static bool is_exact_below_horizon(const struct gaps *gaps)
{
    for (uint64_t address = BASE; address < BASE + SIZE; address++) {
        struct view byte = view_of_bytes(address, 1);
        bool is_gap = address < gaps->horizon && !is_written[address - BASE];
        if ((gaps_first_in(gaps, &byte) != NULL) != is_gap) {
            return false;
        }
    }
    return true;
}

START_TEST(gaps_are_the_unwritten_bytes_and_no_line_is_wrongly_called_mixed)
{
    size_t mixed_count = 0;
    for (int tensor = 0; tensor < TENSORS; tensor++) {
        struct gaps gaps = {.horizon = UINT64_MAX};
        gaps_append(&gaps, (struct range){BASE, BASE + SIZE});
        memset(is_written, 0, sizeof(is_written));
        for (int write = 0; write < WRITES_PER_TENSOR; write++) {
            write_at_random(&gaps);
            struct axis rows;
            struct view read = random_view(&rows);
            bool is_mixed = gaps_first_along(&gaps, &read, rows) != NULL;
            ck_assert(!is_mixed || has_mixed_line(&read, rows));
            mixed_count += is_mixed;
        }
        ck_assert(is_exact_below_horizon(&gaps));
    }
    ck_assert_uint_gt(mixed_count, TENSORS);
}
END_TEST

RUN_TESTS("gaps", gaps_are_the_unwritten_bytes_and_no_line_is_wrongly_called_mixed)

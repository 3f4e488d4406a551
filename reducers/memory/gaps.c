#include "reducers/memory/gaps.h"

void gaps_append(struct gaps *gaps, struct range range)
{
    range.end = min_u64(range.end, gaps->horizon);
    if (range.start >= range.end) {
        return;
    }
    if (gaps->count > 0 && gaps->ranges[gaps->count - 1].end == range.start) {
        gaps->ranges[gaps->count - 1].end = range.end;
    } else if (gaps->count < MAX_GAPS) {
        gaps->ranges[gaps->count++] = range;
    } else {
        gaps->horizon = range.start;
    }
}

/* What is left of the view's first run that ends past the address. */
static struct range run_from(const struct view *view, uint64_t address)
{
    uint64_t offset = view_bytes_below(view, address);
    if (offset == view_size(view)) {
        return (struct range){UINT64_MAX, UINT64_MAX};
    }
    uint64_t start = view_address(view, offset);
    return (struct range){start, start + view->run - offset % view->run};
}

void gaps_fill(struct gaps *gaps, const struct view *written)
{
    struct gaps left = {.horizon = view_is_nested(written) ? gaps->horizon : 0};
    for (size_t i = 0; i < gaps->count; i++) {
        struct range gap = gaps->ranges[i];
        while (gap.start < min_u64(gap.end, left.horizon)) {
            struct range run = run_from(written, gap.start);
            gaps_append(&left, (struct range){gap.start, min_u64(run.start, gap.end)});
            gap.start = run.end;
        }
    }
    *gaps = left;
}

/* As offsets into the view's runs, laid end to end. */
static struct range offsets_in(const struct view *view, struct range range)
{
    return (struct range){view_bytes_below(view, range.start), view_bytes_below(view, range.end)};
}

const struct range *gaps_first_in(const struct gaps *gaps, const struct view *view)
{
    for (size_t i = 0; i < gaps->count; i++) {
        struct range offsets = offsets_in(view, gaps->ranges[i]);
        if (offsets.start < offsets.end) {
            return &gaps->ranges[i];
        }
    }
    return NULL;
}

static bool is_surely_filled(const struct gaps *gaps, uint64_t address)
{
    for (size_t i = 0; i < gaps->count; i++) {
        if (range_holds(gaps->ranges[i], address)) {
            return false;
        }
    }
    return address < gaps->horizon;
}

/* It is enough to look before each gap's first byte and behind its last. */
const struct range *gaps_first_along(const struct gaps *gaps, const struct view *view,
                                     struct axis axis)
{
    uint64_t step = view_bytes_below(view, view->base + (uint64_t)axis.stride);
    if (step == 0 || axis.count < 2 || view_size(view) % (step * axis.count) != 0) {
        return NULL;
    }
    for (size_t i = 0; i < gaps->count; i++) {
        struct range offsets = offsets_in(view, gaps->ranges[i]);
        if (offsets.start == offsets.end) {
            continue;
        }
        uint64_t first = offsets.start;
        uint64_t last = offsets.end - 1;
        bool starts_line = first / step % axis.count == 0;
        bool ends_line = last / step % axis.count == axis.count - 1;
        if ((!starts_line && is_surely_filled(gaps, view_address(view, first - step))) ||
            (!ends_line && is_surely_filled(gaps, view_address(view, last + step)))) {
            return &gaps->ranges[i];
        }
    }
    return NULL;
}

void gaps_carry(const struct gaps *gaps, const struct view *from, uint32_t from_element_size,
                const struct view *to, uint32_t to_element_size, struct gaps *carried)
{
    uint64_t known_elements = view_bytes_below(from, gaps->horizon) / from_element_size;
    *carried = (struct gaps){.horizon = to->base + known_elements * to_element_size};
    for (size_t i = 0; i < gaps->count; i++) {
        struct range offsets = offsets_in(from, gaps->ranges[i]);
        gaps_append(carried,
                    (struct range){to->base + offsets.start / from_element_size * to_element_size,
                                   to->base + offsets.end / from_element_size * to_element_size});
    }
}

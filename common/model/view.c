#include "common/model/view.h"

/* Views whose strides interleave irregularly may need more steps than a launch can afford. */
enum {
    OVERLAP_STEP_LIMIT = 4096
};

/* Drops axes that add no bytes, makes strides positive and sorts by them. */
static size_t sort_axes(uint64_t *base, const struct axis *axes, size_t rank, struct axis *sorted)
{
    size_t kept = 0;
    for (size_t i = 0; i < rank; i++) {
        struct axis axis = axes[i];
        if (axis.count == 1 || axis.stride == 0) {
            continue;
        }
        if (axis.stride < 0) {
            axis.stride = (int64_t) - (uint64_t)axis.stride;
            *base -= (axis.count - 1) * (uint64_t)axis.stride;
        }
        size_t place = kept++;
        for (; place > 0 && sorted[place - 1].stride > axis.stride; place--) {
            sorted[place] = sorted[place - 1];
        }
        sorted[place] = axis;
    }
    return kept;
}

HOT_PATH bool view_of_array(struct view *view, uint64_t base, uint64_t element_size,
                            const struct axis *axes, size_t rank)
{
    view->base = base;
    view->run = 0;
    view->rank = 0;
    for (size_t i = 0; i < rank; i++) {
        if (axes[i].count == 0) {
            return true;
        }
    }
    struct axis sorted[SHAPE_MAX_RANK];
    size_t sorted_rank = sort_axes(&view->base, axes, rank, sorted);
    uint64_t extent = element_size;
    bool fits = true;
    view->run = element_size;
    for (size_t i = 0; i < sorted_rank && element_size > 0; i++) {
        uint64_t stride = (uint64_t)sorted[i].stride;
        struct axis *last = view->rank > 0 ? &view->axes[view->rank - 1] : NULL;
        uint64_t reach = 0;
        if (__builtin_mul_overflow(sorted[i].count - 1, stride, &reach) ||
            (reach | extent) >= VIEW_TOO_LARGE) {
            *view = view_of_bytes(base, VIEW_TOO_LARGE);
            return false;
        }
        extent += reach;
        if (last == NULL && stride <= view->run) {
            view->run = extent;
        } else if (last != NULL && stride == last->count * (uint64_t)last->stride) {
            last->count *= sorted[i].count;
        } else if (view->rank < VIEW_MAX_RANK) {
            view->axes[view->rank++] = sorted[i];
        } else {
            fits = false;
        }
    }
    if (!fits) {
        *view = view_of_bytes(view->base, extent);
    }
    return fits;
}

struct view view_of_rows(uint64_t base, uint64_t row_bytes, struct axis rows, struct axis slices)
{
    /* As most matrices are. */
    uint64_t size = 0;
    if (slices.count == 1 && rows.stride == (int64_t)row_bytes &&
        !__builtin_mul_overflow(rows.count, row_bytes, &size) && size < VIEW_TOO_LARGE) {
        return view_of_bytes(base, size);
    }
    const struct axis axes[] = {rows, slices};
    struct view view;
    view_of_array(&view, base, row_bytes, axes, COUNT_OF(axes));
    return view;
}

uint64_t view_address(const struct view *view, uint64_t offset)
{
    uint64_t address = view->base + offset % view->run;
    uint64_t row = offset / view->run;
    for (uint32_t i = 0; i < view->rank; i++) {
        address += row % view->axes[i].count * (uint64_t)view->axes[i].stride;
        row /= view->axes[i].count;
    }
    return address;
}

bool view_is_nested(const struct view *view)
{
    for (uint32_t i = 0; i < view->rank; i++) {
        if (view->axes[i].stride < view_extent(view, i)) {
            return false;
        }
    }
    return true;
}

uint64_t view_bytes_below(const struct view *view, uint64_t address)
{
    uint64_t rest = address > view->base ? address - view->base : 0;
    uint64_t slice_size = view_size(view);
    uint64_t below = 0;
    for (uint32_t i = view->rank; i-- > 0;) {
        struct axis axis = view->axes[i];
        uint64_t slices = min_u64(rest / (uint64_t)axis.stride, axis.count - 1);
        slice_size /= axis.count;
        below += slices * slice_size;
        rest -= slices * (uint64_t)axis.stride;
    }
    return below + min_u64(rest, view->run);
}

/* A view without its outermost axes. */
struct part {
    const struct view *view;
    uint32_t rank;
};

static int64_t outer_stride(struct part part)
{
    return part.rank > 0 ? part.view->axes[part.rank - 1].stride : 0;
}

static int64_t divide_down(int64_t dividend, int64_t divisor)
{
    return dividend / divisor - (dividend % divisor < 0);
}

/* Whether two parts share a byte when b starts `distance` bytes after a. */
static enum overlap parts_overlap(struct part a, struct part b, int64_t distance, int *steps_left)
{
    if (distance >= view_extent(a.view, a.rank) || -distance >= view_extent(b.view, b.rank)) {
        return OVERLAP_NO;
    }
    if (outer_stride(b) > outer_stride(a)) {
        return parts_overlap(b, a, -distance, steps_left);
    }
    int64_t stride = outer_stride(a);
    if (stride == 0) {
        return OVERLAP_YES;
    }

    /* With equal strides only the difference of the two indices matters, so both axes go at once.
     */
    int64_t lowest = 0;
    int64_t highest = (int64_t)a.view->axes[--a.rank].count - 1;
    if (outer_stride(b) == stride) {
        lowest = 1 - (int64_t)b.view->axes[--b.rank].count;
    }
    int64_t first = divide_down(distance - view_extent(a.view, a.rank), stride) + 1;
    int64_t last = divide_down(distance + view_extent(b.view, b.rank) - 1, stride);
    for (int64_t i = first > lowest ? first : lowest; i <= last && i <= highest; i++) {
        if (--*steps_left < 0) {
            return OVERLAP_UNDECIDED;
        }
        enum overlap found = parts_overlap(a, b, distance - i * stride, steps_left);
        if (found != OVERLAP_NO) {
            return found;
        }
    }
    return OVERLAP_NO;
}

enum overlap view_overlap(const struct view *a, const struct view *b)
{
    if (a->run == 0 || b->run == 0) {
        return OVERLAP_NO;
    }
    if (a->base == b->base) {
        return OVERLAP_YES;
    }
    int steps_left = OVERLAP_STEP_LIMIT;
    return parts_overlap((struct part){a, a->rank}, (struct part){b, b->rank},
                         (int64_t)(b->base - a->base), &steps_left);
}

/* A set of bytes: one contiguous run, repeated along up to VIEW_MAX_RANK strided axes. */
#ifndef GUARD_VIEW_H
#define GUARD_VIEW_H

#include "common/containers/intervals.h"

enum {
    VIEW_MAX_RANK = 4,
    SHAPE_MAX_RANK = 25
};

/* More bytes than any process can address. Below it, sums of addresses and extents cannot wrap. */
#define VIEW_TOO_LARGE (UINT64_C(1) << 58)

struct axis {
    uint64_t count;
    int64_t stride; /* in bytes */
};

struct view {
    uint64_t base;
    uint64_t run; /* 0 for an empty view */
    uint32_t rank;
    struct axis axes[VIEW_MAX_RANK]; /* by rising stride, all positive */
};

enum overlap {
    OVERLAP_NO,
    OVERLAP_YES,
    OVERLAP_UNDECIDED
};

static inline struct view view_of_bytes(uint64_t base, uint64_t size)
{
    return (struct view){.base = base, .run = size};
}

/*
 * Builds the simplest view of a strided array with at most SHAPE_MAX_RANK axes. Returns false when
 * that has too many axes; the view is then the enclosing range. It also does for an array that
 * no memory could hold, whose run is then VIEW_TOO_LARGE.
 */
bool view_of_array(struct view *view, uint64_t base, uint64_t element_size, const struct axis *axes,
                   size_t rank);

/* Rows in slices, as in a 3D copy or a batch of matrices. */
struct view view_of_rows(uint64_t base, uint64_t row_bytes, struct axis rows, struct axis slices);

/* From the first byte to the last, taking only the innermost `rank` axes. */
static inline int64_t view_extent(const struct view *view, uint32_t rank)
{
    int64_t extent = (int64_t)view->run;
    for (uint32_t i = 0; i < rank; i++) {
        extent += (int64_t)(view->axes[i].count - 1) * view->axes[i].stride;
    }
    return extent;
}

static inline struct range view_range(const struct view *view)
{
    return (struct range){view->base, view->base + (uint64_t)view_extent(view, view->rank)};
}

static inline uint64_t view_size(const struct view *view)
{
    uint64_t size = view->run;
    for (uint32_t i = 0; i < view->rank; i++) {
        size *= view->axes[i].count;
    }
    return size;
}

/* The address of the byte that comes at this offset when the runs are laid end to end. */
uint64_t view_address(const struct view *view, uint64_t offset);

/* Whether each axis steps over all that lies within it, so that the runs come in order. */
bool view_is_nested(const struct view *view);

/* How many bytes of a nested view lie below the address. */
uint64_t view_bytes_below(const struct view *view, uint64_t address);

static inline bool view_equals(const struct view *a, const struct view *b)
{
    if (a->base != b->base || a->run != b->run || a->rank != b->rank) {
        return false;
    }
    for (uint32_t i = 0; i < a->rank; i++) {
        if (a->axes[i].count != b->axes[i].count || a->axes[i].stride != b->axes[i].stride) {
            return false;
        }
    }
    return true;
}

/* True only when that is certain and cheap to tell. */
static inline bool view_covers(const struct view *outer, const struct view *inner)
{
    if (outer->rank == 0) {
        return range_contains(view_range(outer), view_range(inner));
    }
    return view_equals(outer, inner);
}

enum overlap view_overlap(const struct view *a, const struct view *b);

#endif

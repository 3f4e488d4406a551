/* A range of addresses. */
#ifndef GUARD_RANGE_H
#define GUARD_RANGE_H

#include "common/base/support.h"

/* [start, end) */
struct range {
    uint64_t start;
    uint64_t end;
};

#define RANGE_OF_EVERYTHING ((struct range){0, UINT64_MAX})

static inline bool range_overlaps(struct range a, struct range b)
{
    return a.start < b.end && b.start < a.end;
}

static inline bool range_holds(struct range range, uint64_t address)
{
    return range.start <= address && address < range.end;
}

static inline bool range_contains(struct range outer, struct range inner)
{
    return outer.start <= inner.start && inner.end <= outer.end;
}

static inline struct range range_intersection(struct range a, struct range b)
{
    return (struct range){max_u64(a.start, b.start), min_u64(a.end, b.end)};
}

#endif

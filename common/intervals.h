/* A set of address ranges that may overlap. Nodes are embedded in their owners. */
#ifndef GUARD_INTERVALS_H
#define GUARD_INTERVALS_H

#include "common/support.h"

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

struct interval {
    struct range range; /* must not change while the node is in a set */
    uint64_t subtree_end;
    struct interval *left;
    struct interval *right;
};

/* A zeroed set is empty. */
struct intervals {
    struct interval *root;
    size_t count;
};

/* The result of a search. Reuse one to avoid allocating. */
struct interval_list {
    struct interval **items;
    size_t count;
    size_t capacity;
};

void intervals_insert(struct intervals *set, struct interval *node);
void intervals_remove(struct intervals *set, struct interval *node);

/* Lists the nodes that overlap the range by start address; they may be removed while it is read. */
void intervals_find(const struct intervals *set, struct range range, struct interval_list *found);

/* Some node that holds the address, or NULL. */
struct interval *intervals_at(const struct intervals *set, uint64_t address);

#endif

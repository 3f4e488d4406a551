/*
 * A set of address ranges that may overlap. Nodes are embedded in their owners.
 *
 * Jobs use the same buffers again and again. So nodes that start alike share a cell, which a hash
 * table finds and which outlives them. Only a range that is new, or overlaps others, costs a walk
 * through the tree of cells.
 */
#ifndef GUARD_INTERVALS_H
#define GUARD_INTERVALS_H

#include "common/containers/range_tree.h"

struct interval_cell;

struct interval {
    struct range range; /* must not change while the node is in a set */
    struct interval_cell *cell;
    struct interval *next;
    struct interval **link; /* what points at it */
};

/* A zeroed set is empty. Even searches of one set must not overlap in time. */
struct intervals {
    size_t count;
    struct interval_cell *cells; /* a hash table, by start */
    size_t capacity;
    size_t taken_cells;
    void *storage;
    struct range_node *tree;
    struct range_node_list nearby;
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
void intervals_find(struct intervals *set, struct range range, struct interval_list *found);

/* The newest node with this start, or NULL. It is not read, so that a caller can prefetch it. */
const struct interval *intervals_peek(const struct intervals *set, uint64_t start);

/* Some node that holds the address, or NULL. */
struct interval *intervals_at(struct intervals *set, uint64_t address);

#endif

/* A search tree of ranges that may overlap but never start alike. NULL is an empty tree. */
#ifndef GUARD_RANGE_TREE_H
#define GUARD_RANGE_TREE_H

#include "common/containers/range.h"

struct range_node {
    struct range range; /* must not change while the node is in a tree */
    uint64_t subtree_end;
    struct range_node *left;
    struct range_node *right;
};

/* Reuse one to avoid allocating. */
struct range_node_list {
    struct range_node **items;
    size_t count;
    size_t capacity;
};

void range_tree_insert(struct range_node **root, struct range_node *node);
void range_tree_remove(struct range_node **root, struct range_node *node);

/* Lists the nodes that overlap the range, by start address. */
void range_tree_find(struct range_node *root, struct range range, struct range_node_list *found);

#endif

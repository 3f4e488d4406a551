/* A treap ordered by start address, in which a node's priority is the hash of its start. */
#include "common/containers/range_tree.h"

#include "common/containers/array.h"

static uint64_t priority(const struct range_node *node)
{
    return hash_mix(hash_mix(0, node->range.start), 0);
}

static bool comes_before(const struct range_node *a, const struct range_node *b)
{
    return a->range.start < b->range.start;
}

static struct range_node *refreshed(struct range_node *node)
{
    node->subtree_end = node->range.end;
    if (node->left != NULL) {
        node->subtree_end = max_u64(node->subtree_end, node->left->subtree_end);
    }
    if (node->right != NULL) {
        node->subtree_end = max_u64(node->subtree_end, node->right->subtree_end);
    }
    return node;
}

static void split(struct range_node *tree, const struct range_node *at, struct range_node **before,
                  struct range_node **after)
{
    if (tree == NULL) {
        *before = NULL;
        *after = NULL;
    } else if (comes_before(tree, at)) {
        split(tree->right, at, &tree->right, after);
        *before = refreshed(tree);
    } else {
        split(tree->left, at, before, &tree->left);
        *after = refreshed(tree);
    }
}

static struct range_node *joined(struct range_node *before, struct range_node *after)
{
    if (before == NULL || after == NULL) {
        return before != NULL ? before : after;
    }
    if (priority(before) > priority(after)) {
        before->right = joined(before->right, after);
        return refreshed(before);
    }
    after->left = joined(before, after->left);
    return refreshed(after);
}

void range_tree_insert(struct range_node **root, struct range_node *node)
{
    uint64_t own_priority = priority(node);
    struct range_node **place = root;
    while (*place != NULL && priority(*place) >= own_priority) {
        struct range_node *above = *place;
        above->subtree_end = max_u64(above->subtree_end, node->range.end);
        place = comes_before(node, above) ? &above->left : &above->right;
    }
    split(*place, node, &node->left, &node->right);
    *place = refreshed(node);
}

void range_tree_remove(struct range_node **root, struct range_node *node)
{
    struct range_node *tree = *root;
    if (tree == node) {
        *root = joined(node->left, node->right);
        return;
    }
    range_tree_remove(comes_before(node, tree) ? &tree->left : &tree->right, node);
    if (tree->subtree_end == node->range.end) {
        refreshed(tree);
    }
}

static void collect(struct range_node *tree, struct range range, struct range_node_list *found)
{
    while (tree != NULL && tree->subtree_end > range.start) {
        if (tree->left != NULL && tree->left->subtree_end > range.start) {
            collect(tree->left, range, found);
        }
        if (tree->range.start >= range.end) {
            return;
        }
        if (tree->range.end > range.start) {
            APPEND(*found, tree);
        }
        tree = tree->right;
    }
}

void range_tree_find(struct range_node *root, struct range range, struct range_node_list *found)
{
    found->count = 0;
    collect(root, range, found);
}

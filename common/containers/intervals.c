#include "common/containers/intervals.h"

#include <stdalign.h>

#include "common/containers/array.h"

enum {
    FIRST_CAPACITY = 64,
    ROOMY_CAPACITY = 1 << 15, /* up to here, the table grows even for cells that are now empty */
    SLOTS_PER_LIVE_CELL = 4,
    BLOCK_ALIGNMENT = 512 /* allocators round to it, so a tensor and its block fit the same cell */
};

/* An empty cell stays in the tree until another overlaps it, and in the table until that is full.
 */
struct interval_cell {
    alignas(CACHE_LINE) struct range_node node; /* it takes in all the members */
    struct interval *members;
    size_t overlapping_cells;
    bool is_taken;
    bool is_in_tree;
};

static struct interval_cell *cell_of(struct range_node *node)
{
    return CONTAINER_OF(node, struct interval_cell, node);
}

/* The cell with this start, or the free one where it belongs. The table must exist. */
static struct interval_cell *cell_for(const struct intervals *set, uint64_t start)
{
    size_t index = hash_slot(start, set->capacity);
    while (set->cells[index].node.range.start != start && set->cells[index].is_taken) {
        index = (index + 1) & (set->capacity - 1);
    }
    return &set->cells[index];
}

/* Whether nothing but the cell's members can lie between its start and `end`. */
static bool speaks_for(const struct interval_cell *cell, uint64_t end)
{
    return cell->is_in_tree && cell->overlapping_cells == 0 && end <= cell->node.range.end;
}

static uint64_t cell_end_for(struct range range)
{
    uint64_t end = max_u64(range.end, range.start + 1);
    uint64_t padding = range.start % BLOCK_ALIGNMENT == 0 ? -end % BLOCK_ALIGNMENT : 0;
    return max_u64(end, end + padding);
}

static void take_out_of_tree(struct intervals *set, struct interval_cell *cell)
{
    range_tree_remove(&set->tree, &cell->node);
    cell->is_in_tree = false;
    if (cell->overlapping_cells > 0) {
        range_tree_find(set->tree, cell->node.range, &set->nearby);
        for (size_t i = 0; i < set->nearby.count; i++) {
            cell_of(set->nearby.items[i])->overlapping_cells--;
        }
        cell->overlapping_cells = 0;
    }
}

static void put_in_tree(struct intervals *set, struct interval_cell *cell)
{
    range_tree_find(set->tree, cell->node.range, &set->nearby);
    for (size_t i = 0; i < set->nearby.count; i++) {
        struct interval_cell *other = cell_of(set->nearby.items[i]);
        if (other->members == NULL) {
            take_out_of_tree(set, other);
        } else {
            other->overlapping_cells++;
            cell->overlapping_cells++;
        }
    }
    range_tree_insert(&set->tree, &cell->node);
    cell->is_in_tree = true;
}

static void move_in(struct intervals *set, const struct interval_cell *old)
{
    struct interval_cell *cell = cell_for(set, old->node.range.start);
    *cell = *old;
    set->taken_cells++;
    range_tree_insert(&set->tree, &cell->node);
    cell->members->link = &cell->members;
    for (struct interval *node = cell->members; node != NULL; node = node->next) {
        node->cell = cell;
    }
}

/* Makes a new table of the cells that have members. */
static void rebuild(struct intervals *set)
{
    struct intervals old = *set;
    size_t live = 0;
    for (size_t i = 0; i < old.capacity; i++) {
        live += old.cells[i].members != NULL;
    }
    set->capacity = min_u64(max_u64(FIRST_CAPACITY, 2 * old.capacity), ROOMY_CAPACITY);
    while (set->capacity < SLOTS_PER_LIVE_CELL * live) {
        set->capacity *= 2;
    }
    set->storage = heap_allocate_hot((set->capacity + 1) * sizeof(*set->cells));
    set->cells = cache_aligned(set->storage);
    set->taken_cells = 0;
    set->tree = NULL;
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.cells[i].members != NULL) {
            move_in(set, &old.cells[i]);
        }
    }
    heap_free(old.storage);
}

/* Makes a cell for the range, or gives the one that starts there another end. */
__attribute__((noinline)) static struct interval_cell *fit_cell(struct intervals *set,
                                                                struct range range)
{
    if (2 * set->taken_cells >= set->capacity) {
        rebuild(set);
    }
    struct interval_cell *cell = cell_for(set, range.start);
    if (cell->is_in_tree) {
        take_out_of_tree(set, cell);
    }
    set->taken_cells += !cell->is_taken;
    cell->is_taken = true;
    cell->node.range = range;
    put_in_tree(set, cell);
    return cell;
}

static bool fits(const struct interval_cell *cell, uint64_t end)
{
    return cell->is_in_tree &&
           (end == cell->node.range.end || (end < cell->node.range.end && cell->members != NULL));
}

void intervals_insert(struct intervals *set, struct interval *node)
{
    struct range range = {node->range.start, cell_end_for(node->range)};
    struct interval_cell *cell = set->capacity > 0 ? cell_for(set, range.start) : NULL;
    if (cell == NULL || !fits(cell, range.end)) {
        cell = fit_cell(set, range);
    }
    node->cell = cell;
    node->next = cell->members;
    node->link = &cell->members;
    if (node->next != NULL) {
        node->next->link = &node->next;
    }
    cell->members = node;
    set->count++;
}

void intervals_remove(struct intervals *set, struct interval *node)
{
    struct interval_cell *cell = node->cell;
    *node->link = node->next;
    if (node->next != NULL) {
        node->next->link = node->link;
    }
    set->count--;
    if (cell->members == NULL && cell->overlapping_cells > 0) {
        take_out_of_tree(set, cell);
    }
}

static inline void collect(const struct interval_cell *cell, struct range range,
                           struct interval_list *found)
{
    for (struct interval *node = cell->members; node != NULL; node = node->next) {
        if (range_overlaps(node->range, range)) {
            APPEND(*found, node);
        }
    }
}

__attribute__((noinline)) static void find_in_tree(struct intervals *set, struct range range,
                                                   struct interval_list *found)
{
    range_tree_find(set->tree, range, &set->nearby);
    for (size_t i = 0; i < set->nearby.count; i++) {
        collect(cell_of(set->nearby.items[i]), range, found);
    }
}

void intervals_find(struct intervals *set, struct range range, struct interval_list *found)
{
    found->count = 0;
    if (set->count == 0) {
        return;
    }
    const struct interval_cell *cell = cell_for(set, range.start);
    if (speaks_for(cell, range.end)) {
        collect(cell, range, found);
    } else {
        find_in_tree(set, range, found);
    }
}

const struct interval *intervals_peek(const struct intervals *set, uint64_t start)
{
    return set->count > 0 ? cell_for(set, start)->members : NULL;
}

static struct interval *member_at(const struct interval_cell *cell, uint64_t address)
{
    struct interval *node = cell->members;
    while (node != NULL && !range_holds(node->range, address)) {
        node = node->next;
    }
    return node;
}

struct interval *intervals_at(struct intervals *set, uint64_t address)
{
    if (set->count == 0) {
        return NULL;
    }
    const struct interval_cell *cell = cell_for(set, address);
    if (speaks_for(cell, address + 1)) {
        return member_at(cell, address);
    }
    struct interval *node = NULL;
    range_tree_find(set->tree, (struct range){address, address + 1}, &set->nearby);
    for (size_t i = 0; i < set->nearby.count && node == NULL; i++) {
        node = member_at(cell_of(set->nearby.items[i]), address);
    }
    return node;
}

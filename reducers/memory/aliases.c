#include "reducers/memory/aliases.h"

#include "common/base/heap.h"
#include "common/containers/table.h"

struct backing {
    struct mapping_id first;
    bool is_exported;
};

static struct table backings; /* by handle */
static bool has_aliases;

static struct buffer *live_mapping(struct mapping_id id)
{
    struct buffer *mapping = memory_allocation_at(id.address);
    return mapping != NULL && mapping->serial == id.serial ? mapping : NULL;
}

static struct backing *backing_of(uint64_t handle)
{
    struct backing *backing = table_get(&backings, handle);
    if (backing == NULL) {
        backing = HEAP_NEW(struct backing);
        table_put(&backings, handle, backing);
    }
    return backing;
}

void aliases_note_mapping(struct buffer *mapping, uint64_t handle)
{
    struct backing *backing = backing_of(handle);
    if (backing->is_exported) {
        memory_mark_shared(mapping);
    }
    if (live_mapping(backing->first) != NULL) {
        mapping->first_mapping = backing->first;
        has_aliases = true;
    } else {
        backing->first = (struct mapping_id){mapping->node.range.start, mapping->serial};
    }
}

void aliases_note_export(uint64_t handle)
{
    struct backing *backing = backing_of(handle);
    struct buffer *mapping = live_mapping(backing->first);
    backing->is_exported = true;
    if (mapping != NULL) {
        memory_mark_shared(mapping);
    }
}

void aliases_forget_handle(uint64_t handle)
{
    heap_free(table_remove(&backings, handle));
}

void aliases_resolve(struct view *view)
{
    const struct buffer *alias = has_aliases ? memory_allocation_at(view->base) : NULL;
    const struct buffer *first = alias != NULL ? live_mapping(alias->first_mapping) : NULL;
    if (first == NULL || !range_contains(alias->node.range, view_range(view))) {
        return;
    }
    struct view moved = *view;
    moved.base = first->node.range.start + (view->base - alias->node.range.start);
    if (range_contains(first->node.range, view_range(&moved))) {
        *view = moved;
    }
}

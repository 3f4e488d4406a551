#include "reducers/aliases.h"

#include "common/heap.h"
#include "common/table.h"

static struct table first_mappings; /* by handle */
static bool has_aliases;

static const struct buffer *live_mapping(struct mapping_id id)
{
    const struct buffer *mapping = memory_allocation_at(id.address);
    return mapping != NULL && mapping->serial == id.serial ? mapping : NULL;
}

void aliases_note_mapping(struct buffer *mapping, uint64_t handle)
{
    struct mapping_id *first = table_get(&first_mappings, handle);
    if (first == NULL) {
        first = HEAP_NEW(struct mapping_id);
        table_put(&first_mappings, handle, first);
    }
    if (live_mapping(*first) != NULL) {
        mapping->first_mapping = *first;
        has_aliases = true;
    } else {
        *first = (struct mapping_id){mapping->node.range.start, mapping->serial};
    }
}

void aliases_forget_handle(uint64_t handle)
{
    heap_free(table_remove(&first_mappings, handle));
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

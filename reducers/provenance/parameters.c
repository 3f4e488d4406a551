#include "reducers/provenance/parameters.h"

#include "common/containers/table.h"
#include "reducers/memory/memory.h"

struct entry {
    struct interval node;
    struct model_parameter parameter;
    uint64_t serial; /* of its buffer: a gathered weight's address soon serves another layer */
};

static struct intervals entries;
static struct table names;
static struct table shapes;
static struct table widths;

static const char *intern(const char *name)
{
    uint64_t key = hash_string(0, name);
    if (table_get(&names, key) == NULL) {
        table_put(&names, key, heap_copy_string(name));
    }
    return table_get(&names, key);
}

static uint64_t key_of_shape(uint64_t rows, uint64_t elements)
{
    return hash_mix(hash_mix(0, rows), elements);
}

void parameters_add(struct model_parameter parameter)
{
    static struct interval_list found;
    const struct buffer *buffer = memory_buffer_at(parameter.range.start);
    if (buffer == NULL || parameter.range.start >= parameter.range.end) {
        return;
    }
    intervals_find(&entries, parameter.range, &found);
    for (size_t i = 0; i < found.count; i++) {
        intervals_remove(&entries, found.items[i]);
        heap_free(CONTAINER_OF(found.items[i], struct entry, node));
    }
    struct entry *entry = HEAP_NEW(struct entry);
    parameter.name = intern(parameter.name);
    *entry = (struct entry){{.range = parameter.range}, parameter, buffer->serial};
    intervals_insert(&entries, &entry->node);

    uint64_t element_size = max_u64(buffer->tensor.element.size, 1);
    uint64_t elements = (parameter.range.end - parameter.range.start) / element_size;
    table_put(&shapes, key_of_shape(parameter.rows, elements), &shapes);
    table_put(&widths, parameter.rows != 0 ? parameter.rows : elements, &widths);
}

bool parameters_have_width(uint64_t width)
{
    return table_get(&widths, width) != NULL;
}

struct model_parameter parameter_at(uint64_t address, const struct site *site)
{
    struct interval *node = intervals_at(&entries, address);
    const struct buffer *buffer = memory_buffer_at(address);
    if (node == NULL || buffer == NULL || (site != NULL && site != buffer->site)) {
        return (struct model_parameter){0};
    }
    const struct entry *entry = CONTAINER_OF(node, struct entry, node);
    return entry->serial == buffer->serial ? entry->parameter : (struct model_parameter){0};
}

bool parameters_have_shape(const struct shape *shape)
{
    uint64_t elements = shape_element_count(shape);
    bool may_be_transposed = shape->rank == 2;
    return table_get(&shapes, key_of_shape(shape->sizes[0], elements)) != NULL ||
           (may_be_transposed &&
            table_get(&shapes, key_of_shape(shape->sizes[1], elements)) != NULL);
}

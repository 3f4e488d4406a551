#include "common/containers/table.h"

#include "common/base/heap.h"

enum {
    FIRST_CAPACITY = 16
};

static void grow(struct table *table)
{
    struct table old = *table;
    size_t capacity = max_u64(FIRST_CAPACITY, 2 * old.capacity);
    table->slots = heap_allocate(capacity * sizeof(*table->slots));
    table->capacity = capacity;
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].value != NULL) {
            *table_slot_for(table, old.slots[i].key) = old.slots[i];
        }
    }
    heap_free(old.slots);
}

void table_put(struct table *table, uint64_t key, void *value)
{
    if (2 * (table->count + 1) > table->capacity) {
        grow(table);
    }
    struct table_slot *slot = table_slot_for(table, key);
    table->count += slot->value == NULL;
    *slot = (struct table_slot){key, value};
}

void *table_remove(struct table *table, uint64_t key)
{
    void *value = table_get(table, key);
    if (value == NULL) {
        return NULL;
    }
    size_t mask = table->capacity - 1;
    size_t hole = (size_t)(table_slot_for(table, key) - table->slots);
    /* Later entries move back, so that no probe sequence has a gap. */
    for (size_t next = (hole + 1) & mask; table->slots[next].value; next = (next + 1) & mask) {
        size_t from_home = (next - table_home_of(table, table->slots[next].key)) & mask;
        if (from_home >= ((next - hole) & mask)) {
            table->slots[hole] = table->slots[next];
            hole = next;
        }
    }
    table->slots[hole].value = NULL;
    table->count--;
    return value;
}

void table_free(struct table *table)
{
    heap_free(table->slots);
    *table = (struct table){0};
}

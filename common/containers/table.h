/* A hash table from 64-bit keys to pointers. A zeroed table is empty. */
#ifndef GUARD_TABLE_H
#define GUARD_TABLE_H

#include "common/base/support.h"

struct table_slot {
    uint64_t key;
    void *value;
};

struct table {
    struct table_slot *slots;
    size_t capacity;
    size_t count;
};

static inline size_t table_home_of(const struct table *table, uint64_t key)
{
    return hash_slot(key, table->capacity);
}

/* The slot that holds the key, or the empty one where it belongs. */
static inline struct table_slot *table_slot_for(const struct table *table, uint64_t key)
{
    size_t index = table_home_of(table, key);
    while (table->slots[index].value != NULL && table->slots[index].key != key) {
        index = (index + 1) & (table->capacity - 1);
    }
    return &table->slots[index];
}

static inline void *table_get(const struct table *table, uint64_t key)
{
    return table->count == 0 ? NULL : table_slot_for(table, key)->value;
}

/* The value must not be NULL. */
void table_put(struct table *table, uint64_t key, void *value);

/* Frees the slots, and leaves the values to the caller. */
void table_free(struct table *table);

/* Returns the value that was removed, or NULL. */
void *table_remove(struct table *table, uint64_t key);

#endif

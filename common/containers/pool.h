/* Recycles objects of one size. A zeroed pool is empty. Calls on one pool must not overlap. */
#ifndef GUARD_POOL_H
#define GUARD_POOL_H

#include "common/base/heap.h"

struct pool_spare {
    struct pool_spare *next;
};

struct pool {
    struct pool_spare *spares;
    char *unused; /* the rest of the newest slab */
    size_t unused_size;
    size_t made;
};

void *pool_take_new(struct pool *pool, size_t size) __attribute__((cold, returns_nonnull));

/* A new object is zeroed. A recycled one is as it was given back, but for its first word. */
static inline void *pool_take(struct pool *pool, size_t size)
{
    struct pool_spare *spare = pool->spares;
    if (spare == NULL) {
        return pool_take_new(pool, size);
    }
    pool->spares = spare->next;
    return spare;
}

#define POOL_TAKE(pool, type) ((type *)pool_take(pool, sizeof(type)))

static inline void pool_give_back(struct pool *pool, void *object)
{
    if (!POOLS_RECYCLE) {
        heap_free(object);
        return;
    }
    struct pool_spare *spare = object;
    spare->next = pool->spares;
    pool->spares = spare;
}

#endif

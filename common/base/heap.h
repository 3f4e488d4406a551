/*
 * Allocation that never returns NULL. When malloc fails the guard gives up, and the call in
 * progress finishes on a static reserve, so no caller needs a half-done state to unwind. Should
 * that fall short too, the allocation does not return: see escape.h.
 */
#ifndef GUARD_HEAP_H
#define GUARD_HEAP_H

#include "common/base/support.h"

#ifdef __SANITIZE_ADDRESS__
#define POOLS_RECYCLE false /* so that the sanitizer sees each object's life */
#else
#define POOLS_RECYCLE true
#endif

enum {
    CACHE_LINE = 64
};

/* The first start of a cache line in memory that was allocated one line too large. */
static inline void *cache_aligned(void *memory)
{
    return (char *)memory + -(uintptr_t)memory % CACHE_LINE;
}

/* Zeroed memory. */
void *heap_allocate(size_t size) __attribute__((returns_nonnull));

/*
 * The same, for what most ops read and is seldom freed. A framework pushes the guard's pages out of
 * the TLB between any two launches, so the first few MB lie together on huge pages.
 */
void *heap_allocate_hot(size_t size) __attribute__((returns_nonnull));

/* Keeps the old bytes and zeroes the new ones. */
void *heap_grow(void *memory, size_t old_size, size_t new_size) __attribute__((returns_nonnull));

void *heap_copy(const void *memory, size_t size); /* NULL for no bytes */
char *heap_copy_string(const char *string);
void heap_free(void *memory);

#define HEAP_NEW(type) ((type *)heap_allocate(sizeof(type)))
#define HEAP_NEW_HOT(type) ((type *)heap_allocate_hot(sizeof(type)))

void *heap_double_room(void *items, size_t *capacity, size_t item_size)
    __attribute__((returns_nonnull, cold));

/* Makes room for one more item in an array that has `count` items and room for `*capacity`. */
static inline void *heap_make_room(void *items, size_t count, size_t *capacity, size_t item_size)
{
    return count < *capacity ? items : heap_double_room(items, capacity, item_size);
}

#endif

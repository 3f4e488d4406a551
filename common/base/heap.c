#include "common/base/heap.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "common/base/escape.h"
#include "common/base/message.h"
#include "common/base/reserve.h"

enum {
    FIRST_CAPACITY = 4,
    LARGE_REQUEST = 1 << 20,
    /* What has grown large doubles next, and one call may grow several such things. */
    RESERVE_PER_LARGE_BYTE = 4,
    HUGE_PAGE = 2 << 20,
    HOT_SIZE = 3 * HUGE_PAGE
};

static char hot_area[HOT_SIZE + HUGE_PAGE]; /* the loader does not align it that far */
static atomic_size_t hot_used;

HANDLER_LOCAL struct escape *innermost_escape;
static atomic_bool is_abandoned;

void escape_if_abandoned(void)
{
    if (is_abandoned && innermost_escape != NULL) {
        errno = innermost_escape->job_errno;
        __builtin_longjmp(innermost_escape->jump, 1);
    }
}

__attribute__((cold, noinline)) static void *take_reserve_or_escape(size_t size)
{
    give_up(OUT_OF_MEMORY);
    void *memory = reserve_take(size);
    if (memory == NULL) {
        is_abandoned = true;
        escape_if_abandoned();
        exit(EXIT_FAILURE); /* only the guard command has no way out, and it has no job to spare */
    }
    return memory;
}

void *heap_allocate(size_t size)
{
    void *memory = calloc(1, size > 0 ? size : 1);
    if (memory == NULL) {
        return take_reserve_or_escape(size);
    }
    if (size > LARGE_REQUEST) {
        reserve_secure(RESERVE_PER_LARGE_BYTE * size);
    }
    return memory;
}

void *heap_allocate_hot(size_t size)
{
    char *start = hot_area + -(uintptr_t)hot_area % HUGE_PAGE;
    size_t rounded = size + -size % CACHE_LINE;
    size_t offset = POOLS_RECYCLE ? atomic_fetch_add(&hot_used, rounded) : HOT_SIZE;
    if (offset == 0) {
        madvise(start, HOT_SIZE, MADV_HUGEPAGE);
    }
    return offset + rounded <= HOT_SIZE ? start + offset : heap_allocate(size);
}

void *heap_grow(void *memory, size_t old_size, size_t new_size)
{
    void *larger = heap_allocate(new_size);
    if (memory != NULL) {
        memcpy(larger, memory, old_size);
        heap_free(memory);
    }
    return larger;
}

void *heap_copy(const void *memory, size_t size)
{
    return size > 0 ? memcpy(heap_allocate(size), memory, size) : NULL;
}

char *heap_copy_string(const char *string)
{
    size_t size = strlen(string) + 1;
    return memcpy(heap_allocate(size), string, size);
}

void heap_free(void *memory)
{
    bool is_hot = (uintptr_t)memory - (uintptr_t)hot_area < sizeof(hot_area);
    if (!is_hot && !reserve_give_back(memory)) {
        free(memory);
    }
}

void *heap_double_room(void *items, size_t *capacity, size_t item_size)
{
    size_t doubled = max_u64(FIRST_CAPACITY, 2 * *capacity);
    void *larger = heap_grow(items, *capacity * item_size, doubled * item_size);
    *capacity = doubled;
    return larger;
}

#include "common/containers/pool.h"

enum {
    SLAB_SIZE = 32 << 10
};

/* Side by side, objects take far fewer pages than they would among the job's own. */
void *pool_take_new(struct pool *pool, size_t size)
{
    if (!POOLS_RECYCLE) {
        return heap_allocate(size);
    }
    size_t stride = (size + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    if (pool->unused_size < stride) {
        size_t slab_size = max_u64(SLAB_SIZE, stride);
        pool->unused = cache_aligned(heap_allocate_hot(slab_size + CACHE_LINE));
        pool->unused_size = slab_size;
    }
    void *object = pool->unused;
    pool->unused += stride;
    pool->unused_size -= stride;
    pool->made++;
    return object;
}

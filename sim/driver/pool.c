/*
 * Stream-ordered allocation, from each device's default pool. Memory turns to garbage when its
 * allocation or its free runs, so work that is not ordered between the two gets wrong data. Past
 * the pool's release threshold a free also unmaps, and such work faults.
 */
#include "sim/driver/capture.h"
#include "sim/driver/memory.h"

#include <stdlib.h>

struct pool {
    unsigned peer_access;
    cuuint64_t release_threshold;
    cuuint64_t most_reserved;
    cuuint64_t most_used;
    bool forbids[CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES + 1];
};

static struct pool pools[MAX_DEVICES];

static CUresult find_pool(CUmemoryPool handle, CUdevice *device)
{
    for (*device = 0; device_check(*device) == CUDA_SUCCESS; ++*device) {
        if (handle == (CUmemoryPool)&pools[*device]) {
            return CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_INVALID_VALUE;
}

/* The pool's first allocation from *index on, which is moved past it. */
static struct allocation *next_in_pool(CUdevice device, size_t *index)
{
    struct allocation *allocation = memory_at_index((*index)++);
    while (allocation != NULL &&
           (allocation->origin != ORIGIN_POOL || allocation->device != device)) {
        allocation = memory_at_index((*index)++);
    }
    return allocation;
}

struct usage {
    cuuint64_t reserved;
    cuuint64_t used;
};

static struct usage usage_of(CUdevice device)
{
    struct usage usage = {0};
    size_t index = 0;
    for (const struct allocation *each; (each = next_in_pool(device, &index)) != NULL;) {
        usage.reserved += each->size;
        usage.used += each->is_being_freed ? 0 : each->size;
    }
    return usage;
}

static void trim(CUdevice device, size_t kept_bytes)
{
    cuuint64_t reserved = usage_of(device).reserved;
    size_t index = 0;
    for (struct allocation *each; (each = next_in_pool(device, &index)) != NULL;) {
        if (each->is_idle && reserved - each->size >= kept_bytes) {
            reserved -= each->size;
            memory_free(each);
            index--;
        }
    }
}

/* A stream may have memory back before its own free has run. */
static struct allocation *reuse(CUdevice device, size_t size, const struct stream *stream)
{
    size_t index = 0;
    for (struct allocation *each; (each = next_in_pool(device, &index)) != NULL;) {
        bool is_own = each->is_being_freed && each->freeing_stream_id == stream->handle.id;
        if (each->size == size && (each->is_idle || is_own)) {
            memory_renew(each);
            return each;
        }
    }
    return NULL;
}

static struct allocation *take(CUdevice device, size_t size, const struct stream *stream)
{
    struct pool *pool = &pools[device];
    struct allocation *allocation = reuse(device, size, stream);
    if (allocation == NULL && size > DEVICE_MEMORY_BYTES - memory_used(device)) {
        trim(device, 0);
    }
    if (allocation == NULL) {
        allocation = memory_allocate(stream->handle.context, MEMORY_DEVICE, size);
    }
    if (allocation != NULL) {
        allocation->origin = ORIGIN_POOL;
        allocation->access = pool->peer_access | 1U << device;
        struct usage usage = usage_of(device);
        pool->most_reserved =
            usage.reserved > pool->most_reserved ? usage.reserved : pool->most_reserved;
        pool->most_used = usage.used > pool->most_used ? usage.used : pool->most_used;
    }
    return allocation;
}

static CUresult run_allocation(void *data)
{
    const struct allocation *then = data;
    const struct allocation *now = memory_find(then->base);
    if (now != NULL && now->origin == ORIGIN_POOL && now->bytes == then->bytes) {
        memory_fill_with_garbage(now->bytes, now->size);
    }
    return CUDA_SUCCESS;
}

static void put_back(struct allocation *allocation)
{
    if (allocation->origin != ORIGIN_POOL ||
        usage_of(allocation->device).reserved > pools[allocation->device].release_threshold) {
        memory_free(allocation);
        return;
    }
    memory_fill_with_garbage(allocation->bytes, allocation->size);
    allocation->is_being_freed = true;
    allocation->is_idle = true;
}

static CUresult run_free(void *data)
{
    const struct allocation *then = data;
    struct allocation *now = memory_find(then->base);
    if (now != NULL && now->id == then->id) {
        put_back(now);
    }
    return CUDA_SUCCESS;
}

static CUresult submit(struct stream *stream, const char *name, CUresult (*step)(void *),
                       const struct allocation *allocation)
{
    struct sim_task task = {
        .name = name,
        .node_type = step == run_free ? CU_GRAPH_NODE_TYPE_MEM_FREE : CU_GRAPH_NODE_TYPE_MEM_ALLOC,
        .data = sim_duplicate(allocation, sizeof *allocation),
        .step = step,
        .release = free,
    };
    return stream_submit_task(stream, &task, false);
}

static CUresult find_uncaptured(CUstream handle, struct stream **stream)
{
    TRY(stream_find(handle, stream));
    TRY(capture_check_use(*stream));
    return (*stream)->capture != NULL ? not_supported("allocating or freeing during capture")
                                      : CUDA_SUCCESS;
}

static CUresult allocate(CUdeviceptr *address, size_t size, struct stream *stream)
{
    REQUIRE(address != NULL);
    *address = 0;
    if (size == 0) {
        return CUDA_SUCCESS;
    }
    const struct allocation *allocation = take(stream->handle.context->device, size, stream);
    if (allocation == NULL) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *address = allocation->base;
    return submit(stream, "allocation", run_allocation, allocation);
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream handle)
{
    struct stream *stream = NULL;
    ENTER();
    TRY(find_uncaptured(handle, &stream));
    return allocate(address, size, stream);
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t size, CUmemoryPool pool,
                                 CUstream handle)
{
    struct stream *stream = NULL;
    CUdevice device = 0;
    ENTER();
    TRY(find_pool(pool, &device));
    TRY(find_uncaptured(handle, &stream));
    if (device != stream->handle.context->device) {
        return not_supported("allocating from another device's pool");
    }
    return allocate(address, size, stream);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream handle)
{
    struct stream *stream = NULL;
    ENTER();
    TRY(find_uncaptured(handle, &stream));
    if (address == 0) {
        return CUDA_SUCCESS;
    }
    struct allocation *allocation = memory_find_start(address);
    REQUIRE(allocation != NULL && allocation->kind == MEMORY_DEVICE &&
            allocation->origin != ORIGIN_MAPPING);
    allocation->is_being_freed = true;
    allocation->freeing_stream_id = stream->handle.id;
    return submit(stream, "free", run_free, allocation);
}

CUresult pool_free_now(struct allocation *allocation)
{
    TRY(capture_forbid_unsafe_call());
    log_call("bytes=%zu", allocation->size);
    put_back(allocation);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device)
{
    ENTER();
    REQUIRE(pool != NULL);
    TRY(device_check(device));
    *pool = (CUmemoryPool)&pools[device];
    return CUDA_SUCCESS;
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t kept_bytes)
{
    CUdevice device = 0;
    ENTER();
    TRY(find_pool(pool, &device));
    trim(device, kept_bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc *descriptions, size_t count)
{
    CUdevice device = 0;
    size_t index = 0;
    ENTER();
    TRY(find_pool(pool, &device));
    TRY(mapping_change_access(&pools[device].peer_access, descriptions, count));
    for (struct allocation *each; (each = next_in_pool(device, &index)) != NULL;) {
        each->access = pools[device].peer_access | 1U << device;
    }
    return CUDA_SUCCESS;
}

static bool is_reuse_policy(CUmemPool_attribute attribute)
{
    return attribute >= CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES &&
           attribute <= CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void *value)
{
    CUdevice device = 0;
    ENTER();
    TRY(find_pool(handle, &device));
    REQUIRE(value != NULL);
    struct pool *pool = &pools[device];
    if (is_reuse_policy(attribute)) {
        pool->forbids[attribute] = *(int *)value == 0;
    } else if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) {
        pool->release_threshold = *(cuuint64_t *)value;
    } else if (attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH && *(cuuint64_t *)value == 0) {
        pool->most_reserved = usage_of(device).reserved;
    } else {
        REQUIRE(attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH && *(cuuint64_t *)value == 0);
        pool->most_used = usage_of(device).used;
    }
    return CUDA_SUCCESS;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void *value)
{
    CUdevice device = 0;
    ENTER();
    TRY(find_pool(handle, &device));
    const struct pool *pool = &pools[device];
    struct usage usage = usage_of(device);
    const cuuint64_t sizes[] = {
        [CU_MEMPOOL_ATTR_RELEASE_THRESHOLD] = pool->release_threshold,
        [CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT] = usage.reserved,
        [CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH] = pool->most_reserved,
        [CU_MEMPOOL_ATTR_USED_MEM_CURRENT] = usage.used,
        [CU_MEMPOOL_ATTR_USED_MEM_HIGH] = pool->most_used,
    };
    REQUIRE(value != NULL && attribute > 0 && attribute < COUNT_OF(sizes));
    if (is_reuse_policy(attribute)) {
        *(int *)value = !pool->forbids[attribute];
    } else {
        *(cuuint64_t *)value = sizes[attribute];
    }
    return CUDA_SUCCESS;
}

/*
 * Device addresses come from a reserved range with no access rights, so the host faults on them.
 * The bytes lie elsewhere.
 */
#include "sim/driver/memory.h"

#include "sim/driver/execute.h"
#include "sim/driver/host_memory.h"
#include "sim/driver/unrun.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* The alignment of device memory, and the least gap between two allocations. */
enum {
    GRANULE = 512
};

/* A NaN as fp64, and in each of its parts as fp32, fp16 and bf16. */
static const uint64_t NAN_IN_EVERY_TYPE = 0x7fff7fff7fff7fffU;

static CUdeviceptr arena;
static size_t arena_size;
static struct list allocations; /* by address */
static size_t used_bytes[MAX_DEVICES];
static uint64_t last_id;

static void *map(size_t size, int protection)
{
    void *bytes = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return bytes != MAP_FAILED ? bytes : NULL;
}

CUresult memory_reserve_addresses(void)
{
    /* Twice the memory leaves room for gaps and fragmentation. */
    arena_size = 2 * DEVICE_MEMORY_BYTES * (size_t)settings()->gpus;
    arena = (CUdeviceptr)map(arena_size, PROT_NONE);
    return arena != 0 ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

bool memory_is_device_address(CUdeviceptr address)
{
    return address - arena < arena_size || mapping_is_reserved(address);
}

/* The index of the first allocation that ends after the address. */
static size_t first_ending_after(CUdeviceptr address)
{
    size_t low = 0;
    size_t high = allocations.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct allocation *allocation = allocations.items[middle];
        if (allocation->base + allocation->size > address) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}

static struct allocation *find_overlap(CUdeviceptr address, size_t size)
{
    size_t index = first_ending_after(address);
    struct allocation *next = index < allocations.count ? allocations.items[index] : NULL;
    return next != NULL && next->base < address + size ? next : NULL;
}

struct allocation *memory_find(CUdeviceptr address)
{
    return find_overlap(address, 1);
}

struct allocation *memory_find_start(CUdeviceptr address)
{
    struct allocation *allocation = memory_find(address);
    bool is_start = allocation != NULL && allocation->base == address;
    return is_start && !allocation->is_being_freed ? allocation : NULL;
}

/* The mapping that carries on from this one, in the same reservation. */
static const struct allocation *next_mapping(const struct allocation *mapping)
{
    const struct allocation *next = memory_find(mapping->base + mapping->size);
    bool carries_on = mapping->origin == ORIGIN_MAPPING && next != NULL &&
                      next->origin == ORIGIN_MAPPING &&
                      next->bytes == mapping->bytes + mapping->size;
    return carries_on ? next : NULL;
}

struct allocation *memory_find_range(CUdeviceptr address, size_t size)
{
    struct allocation *allocation = memory_find(address);
    for (const struct allocation *part = allocation; part != NULL; part = next_mapping(part)) {
        if (part->origin == ORIGIN_MAPPING && part->access == 0) {
            return NULL;
        }
        if (size <= part->base + part->size - address) {
            return allocation;
        }
    }
    return NULL;
}

struct allocation *memory_at_index(size_t index)
{
    return index < allocations.count ? allocations.items[index] : NULL;
}

/* The lowest fit, so that freed addresses come back as they do on a real device. 0 if none. */
static CUdeviceptr find_free_addresses(size_t size)
{
    CUdeviceptr start = arena + GRANULE;
    for (size_t i = first_ending_after(arena); i < allocations.count; i++) {
        const struct allocation *next = allocations.items[i];
        if (start + size + GRANULE <= next->base) {
            break;
        }
        start = (next->base + next->size + 2 * GRANULE - 1) / GRANULE * GRANULE;
    }
    return start + size - arena < arena_size ? start : 0;
}

static uint64_t garbage_word(size_t index)
{
    return index % 2 == 0 ? NAN_IN_EVERY_TYPE : sim_scramble(index);
}

/* Backing memory ends on a page, so whole words fit. */
void memory_fill_with_garbage(unsigned char *bytes, size_t size)
{
    uint64_t *words = (uint64_t *)bytes;
    if (unrun_has_lost_values()) {
        return;
    }
    for (size_t i = 0; i * sizeof *words < size; i++) {
        words[i] = garbage_word(i);
    }
}

void memory_clear_garbage(unsigned char *bytes, size_t size)
{
    uint64_t *words = (uint64_t *)bytes;
    for (size_t i = 0; i * sizeof *words < size; i++) {
        words[i] = words[i] == garbage_word(i) ? 0 : words[i];
    }
}

struct allocation *memory_insert(struct allocation allocation)
{
    allocation.id = ++last_id;
    struct allocation *copy = sim_duplicate(&allocation, sizeof allocation);
    list_insert(&allocations, first_ending_after(allocation.base), copy);
    return copy;
}

void memory_renew(struct allocation *allocation)
{
    allocation->id = ++last_id;
    allocation->is_being_freed = false;
    allocation->is_idle = false;
}

struct allocation *memory_allocate(struct context *context, enum memory_kind kind, size_t size)
{
    struct allocation allocation = {
        .size = size, .kind = kind, .context = context, .device = context->device};
    size_t used = kind == MEMORY_DEVICE ? used_bytes[context->device] : 0;
    if (size > DEVICE_MEMORY_BYTES - used) {
        return NULL;
    }
    if (kind == MEMORY_DEVICE) {
        allocation.base = find_free_addresses(size);
        if (allocation.base == 0) {
            return NULL;
        }
    }
    void *for_host = NULL;
    allocation.bytes = kind == MEMORY_PINNED ? host_memory_map(size, &for_host)
                                             : map(size, PROT_READ | PROT_WRITE);
    if (allocation.bytes == NULL) {
        return NULL;
    }
    memory_fill_with_garbage(allocation.bytes, size);
    if (kind == MEMORY_DEVICE) {
        used_bytes[context->device] += size;
    } else {
        allocation.base = (CUdeviceptr)(kind == MEMORY_PINNED ? for_host : allocation.bytes);
    }
    return memory_insert(allocation);
}

struct allocation *memory_register(struct context *context, void *bytes, size_t size)
{
    if (find_overlap((CUdeviceptr)bytes, size) != NULL) {
        return NULL;
    }
    return memory_insert((struct allocation){
        .base = (CUdeviceptr)bytes,
        .size = size,
        .bytes = bytes,
        .kind = MEMORY_REGISTERED,
        .context = context,
        .device = context->device,
    });
}

void memory_free(struct allocation *allocation)
{
    if (allocation->kind != MEMORY_REGISTERED && allocation->origin != ORIGIN_MAPPING) {
        memory_give_back(allocation->device,
                         allocation->kind == MEMORY_DEVICE ? allocation->size : 0);
        munmap(allocation->bytes, allocation->size);
    }
    if (allocation->kind == MEMORY_PINNED) {
        munmap((void *)allocation->base, allocation->size);
    }
    list_remove(&allocations, allocation);
    free(allocation);
}

void memory_free_if_live(CUdeviceptr address, uint64_t id)
{
    struct allocation *allocation = memory_find(address);
    if (allocation != NULL && allocation->id == id) {
        memory_free(allocation);
    }
}

void memory_free_all(const struct context *context)
{
    for (size_t i = allocations.count; i-- > 0;) {
        struct allocation *allocation = allocations.items[i];
        if (allocation->context == context) {
            memory_free(allocation);
        }
    }
}

size_t memory_used(CUdevice device)
{
    return used_bytes[device];
}

bool memory_take(CUdevice device, size_t size)
{
    bool fits = size <= DEVICE_MEMORY_BYTES - used_bytes[device];
    used_bytes[device] += fits ? size : 0;
    return fits;
}

void memory_give_back(CUdevice device, size_t size)
{
    used_bytes[device] -= size;
}

bool memory_is_reachable(const struct allocation *allocation, const struct context *context)
{
    if (allocation->origin != ORIGIN_PLAIN) {
        return allocation->access >> context->device & 1;
    }
    return allocation->kind != MEMORY_DEVICE ||
           context_root(allocation->context) == context_root(context) ||
           list_contains(&context_root(context)->peers, allocation->context);
}

bool memory_is_on_host(const struct allocation *allocation)
{
    return allocation->kind == MEMORY_PINNED || allocation->kind == MEMORY_REGISTERED;
}

void *memory_resolve_unlogged(CUdeviceptr address, size_t size, bool is_write)
{
    const struct allocation *allocation = memory_find_range(address, size);
    if (allocation == NULL || !memory_is_reachable(allocation, running_work->context)) {
        sim_say("illegal %s of %zu bytes at %#llx", is_write ? "write" : "read", size, address);
        return NULL;
    }
    return allocation->bytes + (address - allocation->base);
}

void *memory_resolve(CUdeviceptr address, size_t size, bool is_write)
{
    void *bytes = memory_resolve_unlogged(address, size, is_write);
    if (bytes != NULL) {
        log_touch(address, size, is_write);
    }
    return bytes;
}

/*
 * Virtual memory management. Each reservation has a shadow of the same size that the simulator can
 * touch, so that neighbouring mappings are neighbours there too. None of these calls waits for
 * work.
 */
#include "sim/driver/memory.h"

#include <stdlib.h>
#include <sys/mman.h>

enum {
    GRANULARITY = 2 << 20
};

struct reservation {
    CUdeviceptr base;
    size_t size;
    unsigned char *shadow;
};

struct backing {
    void *bytes;
    size_t size;
    CUdevice device;
    unsigned references; /* its handle and its mappings */
};

static struct list reservations;
static struct list unreleased;

static void *block_addresses(void *address, size_t size)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address != NULL ? MAP_FIXED : 0);
    return mmap(address, size, PROT_NONE, flags, -1, 0);
}

static struct reservation *reservation_at(CUdeviceptr address)
{
    for (size_t i = 0; i < reservations.count; i++) {
        struct reservation *reservation = reservations.items[i];
        if (address - reservation->base < reservation->size) {
            return reservation;
        }
    }
    return NULL;
}

bool mapping_is_reserved(CUdeviceptr address)
{
    return reservation_at(address) != NULL;
}

static bool is_whole_pages(size_t size)
{
    return size > 0 && size % GRANULARITY == 0;
}

static bool is_unmapped(CUdeviceptr address, size_t size)
{
    for (size_t offset = 0; offset < size; offset += GRANULARITY) {
        if (memory_find(address + offset) != NULL) {
            return false;
        }
    }
    return true;
}

/* Whether mappings fill the range with no gap, and none crosses its ends. */
static bool is_whole_mappings(CUdeviceptr address, size_t size)
{
    size_t covered = 0;
    while (covered < size) {
        const struct allocation *mapping = memory_find_start(address + covered);
        if (mapping == NULL || mapping->origin != ORIGIN_MAPPING) {
            return false;
        }
        covered += mapping->size;
    }
    return size > 0 && covered == size;
}

static CUresult check_location(CUmemLocation location)
{
    if (location.type != CU_MEM_LOCATION_TYPE_DEVICE) {
        return not_supported("a memory location other than a device");
    }
    return device_check(location.id);
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags option)
{
    ENTER();
    REQUIRE(granularity != NULL && properties != NULL &&
            option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
    *granularity = GRANULARITY;
    return CUDA_SUCCESS;
}

/* The address that the caller would like is only a hint. */
CUresult cuMemAddressReserve(CUdeviceptr *address, size_t size, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags)
{
    size_t padded = 0;
    (void)hint;
    ENTER();
    REQUIRE(address != NULL && is_whole_pages(size) && (alignment & (alignment - 1)) == 0 &&
            flags == 0);
    alignment = alignment > GRANULARITY ? alignment : GRANULARITY;
    if (__builtin_mul_overflow(size, 2, &padded) ||
        __builtin_add_overflow(padded, alignment, &padded)) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    unsigned char *start = block_addresses(NULL, padded);
    if (start == MAP_FAILED) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    size_t lead = -(uintptr_t)start % alignment;
    munmap(start, lead);
    munmap(start + lead + 2 * size, alignment - lead);
    struct reservation reservation = {(CUdeviceptr)(start + lead), size, start + lead + size};
    list_append(&reservations, sim_duplicate(&reservation, sizeof reservation));
    *address = reservation.base;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t size)
{
    ENTER();
    struct reservation *reservation = reservation_at(address);
    REQUIRE(reservation != NULL && reservation->base == address && reservation->size == size);
    REQUIRE(is_unmapped(address, size));
    munmap((void *)address, 2 * size);
    list_remove(&reservations, reservation);
    free(reservation);
    return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                     const CUmemAllocationProp *properties, unsigned long long flags)
{
    ENTER();
    REQUIRE(handle != NULL && is_whole_pages(size) && properties != NULL && flags == 0);
    REQUIRE(properties->type == CU_MEM_ALLOCATION_TYPE_PINNED);
    TRY(check_location(properties->location));
    if (properties->requestedHandleTypes & CU_MEM_HANDLE_TYPE_FABRIC) {
        return CUDA_ERROR_NOT_PERMITTED; /* as on a machine with no IMEX channel */
    }
    log_call("bytes=%zu", size);
    struct backing backing = {.size = size, .device = properties->location.id, .references = 1};
    if (!memory_take(backing.device, size)) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    backing.bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (backing.bytes == MAP_FAILED) {
        memory_give_back(backing.device, size);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    memory_fill_with_garbage(backing.bytes, size);
    struct backing *kept = sim_duplicate(&backing, sizeof backing);
    list_append(&unreleased, kept);
    *handle = (uintptr_t)kept;
    return CUDA_SUCCESS;
}

static void release(struct backing *backing)
{
    if (--backing->references == 0) {
        memory_give_back(backing->device, backing->size);
        munmap(backing->bytes, backing->size);
        free(backing);
    }
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    struct backing *backing = (struct backing *)handle;
    ENTER();
    REQUIRE(list_contains(&unreleased, backing));
    list_remove(&unreleased, backing);
    release(backing);
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    struct backing *backing = (struct backing *)handle;
    ENTER();
    const struct reservation *reservation = reservation_at(address);
    REQUIRE(list_contains(&unreleased, backing) && offset == 0 && flags == 0);
    REQUIRE(is_whole_pages(size) && size <= backing->size && address % GRANULARITY == 0);
    REQUIRE(reservation != NULL && size <= reservation->base + reservation->size - address);
    REQUIRE(is_unmapped(address, size));
    log_call("bytes=%zu", size);
    /* An old size of zero makes a second view of the same pages. */
    unsigned char *bytes = reservation->shadow + (address - reservation->base);
    if (mremap(backing->bytes, 0, size, MREMAP_MAYMOVE | MREMAP_FIXED, bytes) == MAP_FAILED) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    backing->references++;
    memory_insert((struct allocation){
        .base = address,
        .size = size,
        .bytes = bytes,
        .kind = MEMORY_DEVICE,
        .device = backing->device,
        .origin = ORIGIN_MAPPING,
        .backing = backing,
    });
    return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size)
{
    ENTER();
    REQUIRE(is_whole_mappings(address, size));
    log_call("bytes=%zu", size);
    for (CUdeviceptr end = address + size; address < end;) {
        struct allocation *mapping = memory_find(address);
        address += mapping->size;
        block_addresses(mapping->bytes, mapping->size);
        release(mapping->backing);
        memory_free(mapping);
    }
    return CUDA_SUCCESS;
}

CUresult mapping_change_access(unsigned *access, const CUmemAccessDesc *descriptions, size_t count)
{
    unsigned changed = *access;
    REQUIRE(descriptions != NULL);
    for (size_t i = 0; i < count; i++) {
        TRY(check_location(descriptions[i].location));
        unsigned device = 1U << descriptions[i].location.id;
        if (descriptions[i].flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE) {
            changed |= device;
        } else if (descriptions[i].flags == CU_MEM_ACCESS_FLAGS_PROT_NONE) {
            changed &= ~device;
        } else {
            return not_supported("read-only access to memory");
        }
    }
    *access = changed;
    return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc *descriptions,
                        size_t count)
{
    ENTER();
    REQUIRE(is_whole_mappings(address, size));
    for (CUdeviceptr end = address + size; address < end;) {
        struct allocation *mapping = memory_find(address);
        address += mapping->size;
        TRY(mapping_change_access(&mapping->access, descriptions, count));
    }
    return CUDA_SUCCESS;
}

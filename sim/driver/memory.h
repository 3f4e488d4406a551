/* The memory that the driver knows: what lies at an address, and who may touch it. */
#ifndef SIM_DRIVER_MEMORY_H
#define SIM_DRIVER_MEMORY_H

#include "sim/driver/driver.h"

enum memory_kind {
    MEMORY_DEVICE,
    MEMORY_MANAGED,
    MEMORY_PINNED,
    MEMORY_REGISTERED,
};

enum memory_origin {
    ORIGIN_PLAIN,
    ORIGIN_POOL,
    ORIGIN_MAPPING,
};

struct allocation {
    CUdeviceptr base;
    size_t size;
    unsigned char *bytes; /* equal to base, except for device and pinned memory */
    enum memory_kind kind;
    struct context *context; /* NULL for a mapping */
    CUdevice device;
    unsigned flags;
    uint64_t id;
    bool is_being_freed;

    /* Pools and mappings grant access by device, whatever peer access says. */
    enum memory_origin origin;
    unsigned access; /* a bit for each device */
    void *backing;   /* of a mapping */
    uint64_t freeing_stream_id;
    bool is_idle; /* its pool keeps it for reuse */
};

CUresult memory_reserve_addresses(void);
/* True for any address that is or could be device memory. The host faults on all of them. */
bool memory_is_device_address(CUdeviceptr address);

/* NULL when the device is full. */
struct allocation *memory_allocate(struct context *context, enum memory_kind kind, size_t size);
/* NULL when the range overlaps known memory. */
struct allocation *memory_register(struct context *context, void *bytes, size_t size);
/* Adds a record of memory that the caller provides, and gives it an id. */
struct allocation *memory_insert(struct allocation allocation);
/* As if it were new: it gets another id. */
void memory_renew(struct allocation *allocation);
/* Fresh memory's contents, the same at every offset in every run. None once values are lost. */
void memory_fill_with_garbage(unsigned char *bytes, size_t size);
/* Turns what is left of them into zeros. */
void memory_clear_garbage(unsigned char *bytes, size_t size);
void memory_free(struct allocation *allocation);
void memory_free_if_live(CUdeviceptr address, uint64_t id);
void memory_free_all(const struct context *context);
size_t memory_used(CUdevice device);
/* Counts device memory that is not an allocation. False when the device is full. */
bool memory_take(CUdevice device, size_t size);
void memory_give_back(CUdevice device, size_t size);

/* By address; NULL past the last. */
struct allocation *memory_at_index(size_t index);

struct allocation *memory_find(CUdeviceptr address);
/* NULL unless an allocation that is not being freed starts there. */
struct allocation *memory_find_start(CUdeviceptr address);
/* NULL unless one allocation, or a run of mappings, holds the whole range. */
struct allocation *memory_find_range(CUdeviceptr address, size_t size);
bool memory_is_reachable(const struct allocation *allocation, const struct context *context);
bool memory_is_on_host(const struct allocation *allocation);
/* The bytes of a range for the work that is running. NULL, with a message, if out of bounds. */
void *memory_resolve(CUdeviceptr address, size_t size, bool is_write);
/* The same, and it does not count as a touch. */
void *memory_resolve_unlogged(CUdeviceptr address, size_t size, bool is_write);

/* pool.c */

/* Unlike other memory, a pool's is freed without waiting for anything. */
CUresult pool_free_now(struct allocation *allocation);

/* mapping.c */

bool mapping_is_reserved(CUdeviceptr address);
/* Applies access descriptions to a set of devices. */
CUresult mapping_change_access(unsigned *access, const CUmemAccessDesc *descriptions, size_t count);

#endif

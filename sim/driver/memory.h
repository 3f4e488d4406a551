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

struct allocation {
    CUdeviceptr base;
    size_t size;
    unsigned char *bytes; /* equal to base, except for device and pinned memory */
    enum memory_kind kind;
    struct context *context;
    unsigned flags;
    uint64_t id;
    bool is_being_freed;
};

CUresult memory_reserve_addresses(void);
/* True for any address that is or could be device memory. The host faults on all of them. */
bool memory_is_device_address(CUdeviceptr address);

/* NULL when the device is full. */
struct allocation *memory_allocate(struct context *context, enum memory_kind kind, size_t size);
/* NULL when the range overlaps known memory. */
struct allocation *memory_register(struct context *context, void *bytes, size_t size);
void memory_free(struct allocation *allocation);
void memory_free_all(const struct context *context);
size_t memory_used(CUdevice device);

struct allocation *memory_find(CUdeviceptr address);
/* NULL unless one allocation holds the whole range. */
struct allocation *memory_find_range(CUdeviceptr address, size_t size);
bool memory_is_reachable(const struct allocation *allocation, const struct context *context);
bool memory_is_on_host(const struct allocation *allocation);
/* The bytes of a range for the work that is running. NULL, with a message, if out of bounds. */
void *memory_resolve(CUdeviceptr address, size_t size, bool is_write);

#endif

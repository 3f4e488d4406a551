/* Handlers for calls that allocate, map and free memory. */
#ifndef GUARD_ALLOCATIONS_H
#define GUARD_ALLOCATIONS_H

#include "interpose/call/call.h"
#include "reducers/memory/memory.h"

/* `address` is where the call will put the address, as a pointer or a CUdeviceptr. */
void on_allocate(struct call *call, const void *address, uint64_t size, enum memory_kind kind);
void on_allocate_pitched(struct call *call, const void *address, const size_t *pitch,
                         uint64_t rows);
void on_allocate_on_stream(struct call *call, const void *address, uint64_t size, void *stream);

/* For memory that the caller supplies. */
void on_register_host(struct call *call, uint64_t address, uint64_t size, unsigned flags);
void on_register(struct call *call, uint64_t address, uint64_t size, enum memory_kind kind);

void on_map(struct call *call, uint64_t address, uint64_t size, uint64_t handle);
void on_handle_release(struct call *call, uint64_t handle);

/* Other processes can write to the allocation from now on. */
void on_share(struct call *call, uint64_t address);
void on_share_range(struct call *call, uint64_t address, uint64_t size);
void on_handle_export(struct call *call, uint64_t handle);

void on_free(struct call *call, uint64_t address);
void on_free_on_stream(struct call *call, uint64_t address, void *stream);
void on_unmap(struct call *call, uint64_t address, uint64_t size);

/* Before a context is reset or destroyed. */
void on_context_end(void);

#endif

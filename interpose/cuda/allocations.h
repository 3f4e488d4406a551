/* Handlers for calls that allocate, map and free memory. */
#ifndef GUARD_ALLOCATIONS_H
#define GUARD_ALLOCATIONS_H

#include "interpose/call/call.h"

/* `address` is where the call will put the address, as a pointer or a CUdeviceptr. */
void on_allocate(struct call *call, const void *address, uint64_t size, enum memory_kind kind);
void on_allocate_pitched(struct call *call, const void *address, const size_t *pitch,
                         uint64_t rows);
void on_allocate_on_stream(struct call *call, const void *address, uint64_t size, void *stream);

/* For memory that the caller supplies. */
void on_register_host(struct call *call, uint64_t address, uint64_t size, unsigned flags);
void on_map(struct call *call, uint64_t address, uint64_t size, uint64_t handle);

/* Before the call, whatever comes of it. */
void on_memory_use(enum use use, uint64_t address, uint64_t size);

void on_free(struct call *call, uint64_t address);
void on_free_on_stream(struct call *call, uint64_t address, void *stream);
void on_unmap(struct call *call, uint64_t address, uint64_t size);

#endif

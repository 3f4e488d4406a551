/* A device reaches pinned memory by its physical pages, whatever protection the host gives them. */
#ifndef SIM_DRIVER_HOST_MEMORY_H
#define SIM_DRIVER_HOST_MEMORY_H

#include <stddef.h>

/* Maps fresh memory twice. Returns the device's mapping, or NULL. */
void *host_memory_map(size_t size, void **for_host);

/* Like memcpy, for registered memory, which is the job's own and cannot be mapped again. */
void *host_memory_move(void *to, const void *from, size_t size);

#endif

/*
 * The memory on which the guard finishes what it has begun, once malloc has failed. Until then it
 * is address space that nothing has touched.
 */
#ifndef GUARD_RESERVE_H
#define GUARD_RESERVE_H

#include "common/base/support.h"

#define OUT_OF_MEMORY "out of memory"

/* To be called ahead of work that may need this many bytes. If they cannot be had, it gives up. */
bool reserve_secure(size_t size);

/* Zeroed memory, or NULL. */
void *reserve_take(size_t size);

/* False if the memory is not the reserve's. */
bool reserve_give_back(void *memory);

#endif

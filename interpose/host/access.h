/*
 * Finds the host's reads and writes of pinned memory that a stream may still be using, by
 * protecting its pages. Unless GUARD_HOST_ACCESS is on, every function here does nothing.
 */
#ifndef GUARD_HOST_ACCESS_H
#define GUARD_HOST_ACCESS_H

#include "common/model/op.h"

void host_access_start(void);
void host_access_stop(void);

/* Before memory is registered, without the reducers' lock. Some must never be protected. */
void host_access_note_registration(uint64_t address, uint64_t size, unsigned flags);

/* Likewise before a context goes, and takes pinned memory with it. */
void host_access_end_context(void);

/* For PyTorch's newborn host tensors, without the lock: one may have a recycled pinned block. */
bool host_access_is_on(void);
void host_access_note_birth(uint64_t address);

/* The rest need the reducers' lock. This one follows the op's order check. */
void host_access_watch(const struct op *op);
void host_access_release_awaited(void);
void host_access_forget(struct range range);

#endif

/*
 * A lock for what every op goes through. It costs one atomic instruction where a pthread mutex
 * costs two calls and two of those, and it spins before it sleeps. A zeroed lock is free.
 */
#ifndef GUARD_LOCK_H
#define GUARD_LOCK_H

#include <stdatomic.h>

#include "common/base/support.h"

enum {
    LOCK_FOR_EVER = -1
};

struct lock {
    atomic_uint is_held;
    atomic_bool has_sleepers;
};

/* These two keep errno. */
bool lock_wait(struct lock *lock, long milliseconds) __attribute__((cold));
void lock_wake(struct lock *lock) __attribute__((cold));

static inline bool lock_try(struct lock *lock)
{
    return !atomic_exchange_explicit(&lock->is_held, true, memory_order_acquire);
}

static inline bool lock_take_within(struct lock *lock, long milliseconds)
{
    return lock_try(lock) || lock_wait(lock, milliseconds);
}

/* With no fence between the two steps, a sleeper can be missed. So none sleeps for long. */
static inline void lock_release(struct lock *lock)
{
    atomic_store_explicit(&lock->is_held, false, memory_order_release);
    if (atomic_load_explicit(&lock->has_sleepers, memory_order_relaxed)) {
        lock_wake(lock);
    }
}

#endif

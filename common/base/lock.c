#include "common/base/lock.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "common/base/escape.h"
#include "common/system/system.h"

enum {
    SPINS = 200
};

static bool spin_for(struct lock *lock)
{
    for (int spins = 0; spins < SPINS; spins++) {
        if (!atomic_load_explicit(&lock->is_held, memory_order_relaxed) && lock_try(lock)) {
            return true;
        }
        __builtin_ia32_pause();
    }
    return false;
}

static void futex(struct lock *lock, int operation, int value)
{
    static const struct timespec LONGEST_SLEEP = {.tv_nsec = NANOSECONDS_PER_MILLISECOND};
    int job_errno = errno;
    syscall(SYS_futex, &lock->is_held, operation, value, &LONGEST_SLEEP, NULL, 0);
    errno = job_errno;
}

bool lock_wait(struct lock *lock, long milliseconds)
{
    long start = milliseconds != LOCK_FOR_EVER ? milliseconds_on(CLOCK_MONOTONIC) : 0;
    while (!spin_for(lock)) {
        if (milliseconds != LOCK_FOR_EVER &&
            milliseconds_on(CLOCK_MONOTONIC) - start > milliseconds) {
            return false;
        }
        atomic_store(&lock->has_sleepers, true);
        futex(lock, FUTEX_WAIT_PRIVATE, true);
        if (lock->is_held) {
            escape_if_abandoned();
        }
    }
    return true;
}

void lock_wake(struct lock *lock)
{
    atomic_store(&lock->has_sleepers, false);
    futex(lock, FUTEX_WAKE_PRIVATE, INT_MAX);
}

#include "common/base/lock.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "common/base/escape.h"

enum {
    SPINS = 200,
    NANOSECONDS_PER_MILLISECOND = 1000000,
    MILLISECONDS_PER_SECOND = 1000
};

static long milliseconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * MILLISECONDS_PER_SECOND + now.tv_nsec / NANOSECONDS_PER_MILLISECOND;
}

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
    long start = milliseconds != LOCK_FOR_EVER ? milliseconds_now() : 0;
    while (!spin_for(lock)) {
        if (milliseconds != LOCK_FOR_EVER && milliseconds_now() - start > milliseconds) {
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

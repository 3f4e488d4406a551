/* What a signal handler and the code that it interrupts can share. */
#ifndef GUARD_SIGNAL_SAFE_H
#define GUARD_SIGNAL_SAFE_H

#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's masks are one word, which suits a small signal stack. */
static inline uint64_t swap_mask(uint64_t mask)
{
    uint64_t previous = 0;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &previous, sizeof(mask));
    return previous;
}

/*
 * A lock that handlers can take, since no signal reaches its holder. The holder must touch only
 * its stack and the guard's static data, which are never protected. Returns the mask to restore.
 */
static inline uint64_t signal_safe_lock(pthread_mutex_t *mutex)
{
    uint64_t mask = swap_mask(UINT64_MAX);
    pthread_mutex_lock(mutex);
    return mask;
}

static inline void signal_safe_unlock(pthread_mutex_t *mutex, uint64_t mask)
{
    pthread_mutex_unlock(mutex);
    swap_mask(mask);
}

#endif

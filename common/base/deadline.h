/* Deadlines for the waits that must not be able to hang a job. */
#ifndef GUARD_DEADLINE_H
#define GUARD_DEADLINE_H

#include <time.h>

#include "common/base/support.h"

static inline struct timespec deadline_in(long milliseconds)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    long nanoseconds = deadline.tv_nsec + milliseconds * NANOSECONDS_PER_MILLISECOND;
    deadline.tv_sec += nanoseconds / NANOSECONDS_PER_SECOND;
    deadline.tv_nsec = nanoseconds % NANOSECONDS_PER_SECOND;
    return deadline;
}

#endif

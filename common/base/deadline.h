/* Deadlines for the waits that must not be able to hang a job. */
#ifndef GUARD_DEADLINE_H
#define GUARD_DEADLINE_H

#include <time.h>

static inline struct timespec deadline_in(long milliseconds)
{
    const long nanoseconds_per_millisecond = 1000000;
    const long nanoseconds_per_second = 1000000000;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    long nanoseconds = deadline.tv_nsec + milliseconds * nanoseconds_per_millisecond;
    deadline.tv_sec += nanoseconds / nanoseconds_per_second;
    deadline.tv_nsec = nanoseconds % nanoseconds_per_second;
    return deadline;
}

#endif

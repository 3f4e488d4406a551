/* The library's own mutexes are all taken here. The definition is hidden, so the job's are not. */
#include <pthread.h>

#include "common/base/deadline.h"
#include "common/base/escape.h"

enum {
    SLICE_MILLISECONDS = 10
};

/* The holder may have escaped, and will then never release it. */
int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    int error = pthread_mutex_trylock(mutex);
    while (error == EBUSY || error == ETIMEDOUT) {
        if (error == ETIMEDOUT) {
            escape_if_abandoned();
        }
        struct timespec deadline = deadline_in(SLICE_MILLISECONDS);
        error = pthread_mutex_timedlock(mutex, &deadline);
    }
    return error;
}

/* The guard's own threads. */
#ifndef GUARD_OWN_THREAD_H
#define GUARD_OWN_THREAD_H

#include "common/base/support.h"

/* The thread must not return before the process exits. It takes none of the job's signals. If it
 * cannot start, the guard gives up. */
bool own_thread_start(void *(*run)(void *));

/* Whether the job's threads have all ended, which without the guard would have ended the process.
 */
bool own_threads_are_alone(void);

#endif

/* The guard's life in a process: idle until CUDA is first used, then running until exit. */
#ifndef GUARD_LIFECYCLE_H
#define GUARD_LIFECYCLE_H

#include "common/base/options.h"

/* False when calls should pass straight through: turned off, failed, forked or exiting. */
bool guard_is_enabled(void);

/* Opens the log and starts the draining thread, the first time. */
void guard_start(void);
bool guard_is_running(void);

/* Whether it would be running, had it not given up. */
bool guard_has_failed(void);

enum mode guard_mode(void);

/*
 * One lock covers all the reducers' state. It is never held across a call into CUDA, a library or
 * the loader. Unlocking writes out any findings that were made.
 */
void reducers_lock(void);
void reducers_unlock(void);

/* With the lock, on a thread of the job: delivers the scans that have landed. */
void guard_drain_in_passing(void);

#endif

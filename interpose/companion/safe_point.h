/*
 * Has the interpreter call the guard between two of the job's bytecodes. A wrapper must not take
 * the GIL itself: its caller may hold a lock, such as the allocator's, that the GIL's holder wants.
 */
#ifndef GUARD_SAFE_POINT_H
#define GUARD_SAFE_POINT_H

#include "common/base/support.h"

/* Returns 0, or -1 with an exception set for the job. It may be called more often than asked. */
typedef int safe_point_function(void);

/* False in a process with no Python. */
bool safe_point_set_up(safe_point_function *function);

/*
 * Asks for a call before this thread runs much more Python, whatever the main thread is doing.
 * Another thread may make it. It needs no GIL, and is cheap while a call is due.
 */
void safe_point_ask(void);

bool is_main_thread(void);

#endif

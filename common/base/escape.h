/*
 * The way out of the guard's own work when it cannot be finished. Every entry from the job runs
 * that work in ESCAPABLE, and makes the job's own call outside it.
 *
 * What was left half done stays behind its lock, which is never released. A thread that waits for
 * a lock from then on escapes too, so none hangs and none sees such a state.
 */
#ifndef GUARD_ESCAPE_H
#define GUARD_ESCAPE_H

#include <errno.h>

#include "common/base/support.h"

enum {
    BUILTIN_JUMP_WORDS = 5
};

struct escape {
    void *jump[BUILTIN_JUMP_WORDS];
    struct escape *outer;
    int job_errno;
};

extern HANDLER_LOCAL struct escape *innermost_escape;

/*
 * Runs the statements, which must not return, and keeps errno if they are cut short. The compiler's
 * own setjmp costs three stores.
 */
#define ESCAPABLE(...)                             \
    do {                                           \
        struct escape way_out;                     \
        way_out.outer = innermost_escape;          \
        way_out.job_errno = errno;                 \
        if (__builtin_setjmp(way_out.jump) == 0) { \
            innermost_escape = &way_out;           \
            __VA_ARGS__;                           \
        }                                          \
        innermost_escape = way_out.outer;          \
    } while (0)

/* For a thread that has waited a moment for a lock. It returns unless some thread has escaped. */
void escape_if_abandoned(void);

#endif

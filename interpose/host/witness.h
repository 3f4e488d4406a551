/*
 * A thread that reads the stack of one that faulted, and reports it. The faulting thread cannot:
 * it may hold malloc's lock or the guard's, and may be on a small signal stack.
 */
#ifndef GUARD_HOST_WITNESS_H
#define GUARD_HOST_WITNESS_H

#include <ucontext.h>

#include "common/signals/pages.h"

enum access_verdict {
    ACCESS_SETTLED, /* the watch has ended, so the instruction can run again */
    ACCESS_EXCUSED, /* the driver made it, or a host function that the driver called */
};

void witness_prepare(void);
void *witness_serve(void *unused);

/* For the handler. Waits for the finding to be written, unless this thread is in its way. */
enum access_verdict witness_examine(const struct fault *fault, const greg_t *registers);

#endif

/*
 * Native stacks, through libunwind. It is opened privately: some builds of it export _Unwind_* and
 * backtrace, and would take over the job's C++ exceptions from the global scope.
 */
#ifndef GUARD_UNWINDER_H
#define GUARD_UNWINDER_H

#include <ucontext.h>

#include "common/text.h"

/* Call this on a thread of the guard's, since it changes that thread's dlerror. */
void unwinder_load(void);

/* Return addresses outside the guard, innermost first. None until libunwind is loaded. */
size_t unwinder_backtrace(uintptr_t *addresses, size_t capacity);

/* The same for any thread that a signal has stopped with these registers. */
size_t unwinder_backtrace_from(ucontext_t *context, uintptr_t *addresses, size_t capacity);

/* "function (object+0xoffset)". It reads files, so it is for the log's writer alone. */
void unwinder_describe(uintptr_t address, struct text *text);

#endif

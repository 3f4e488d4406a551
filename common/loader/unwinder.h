/*
 * Native stacks, through libunwind. It is opened privately: some builds of it export _Unwind_* and
 * backtrace, and would take over the job's C++ exceptions from the global scope.
 */
#ifndef GUARD_UNWINDER_H
#define GUARD_UNWINDER_H

#include <ucontext.h>

#include "common/base/text.h"

enum {
    UNWINDER_MAX_SLOTS = 64
};

/* A return address, and where it lies on the stack. */
struct return_slot {
    const uintptr_t *place;
    uintptr_t address;
};

/* Frames of varying size shift the slots, so what lies at an old one may be any local variable. */
__attribute__((no_sanitize("address", "thread"))) static inline uintptr_t
unwinder_read_slot(const uintptr_t *place)
{
    return *place;
}

/* Call this on a thread of the guard's, since it changes that thread's dlerror. */
void unwinder_load(void);

/* Return addresses outside the guard, innermost first. None until libunwind is loaded. */
size_t unwinder_backtrace(uintptr_t *addresses, size_t capacity);

/* The same for any thread that a signal has stopped with these registers. */
size_t unwinder_backtrace_from(ucontext_t *context, uintptr_t *addresses, size_t capacity);

/*
 * The calling thread's slots from one of its frames outwards, until `depth` of them lead outside
 * the guard. It is slow. 0 if some return address is kept elsewhere, as in a signal's frame.
 */
size_t unwinder_find_slots(const void *frame, size_t depth,
                           struct return_slot slots[UNWINDER_MAX_SLOTS]);

/* "function (object+0xoffset)". It reads files, so it is for the log's writer alone. */
void unwinder_describe(uintptr_t address, struct text *text);

#endif

/* The stack of a thread that waits in a signal handler, as another thread reads it. */
#ifndef GUARD_HOST_STACK_H
#define GUARD_HOST_STACK_H

#include <ucontext.h>

#include "common/model/site.h"
#include "interpose/callsite/python_frames.h"

enum {
    /* Deep, since the driver's frames are the outermost ones under a host function. */
    PAUSED_NATIVE_DEPTH = 512
};

struct paused_stack {
    ucontext_t context;
    struct python_frame python[SITE_MAX_DEPTH];
    char python_texts[SITE_MAX_DEPTH][FRAME_TEXT_SIZE];
    size_t python_depth;
    uintptr_t native[PAUSED_NATIVE_DEPTH];
    size_t native_depth;
};

enum stack_owner {
    STACK_OF_JOB,
    STACK_OF_DRIVER,
    STACK_UNREADABLE
};

/* On the thread itself, in the handler. */
void stack_pause(struct paused_stack *stack, const greg_t *registers);

/* Takes every lock that reading will, so the reader blocks here if the paused thread holds one. */
void stack_prepare_reading(void);

/* Afterwards the paused thread may go on. */
enum stack_owner stack_read(struct paused_stack *stack);

/* Allocates. For one thread only. */
const struct site *stack_site(const struct paused_stack *stack);

#endif

/*
 * Reads the calling thread's Python frames straight from the interpreter's structures. Wrappers
 * mostly run without the GIL and must not take it, but a thread's own frames are still while it is
 * in the call.
 */
#ifndef GUARD_PYTHON_FRAMES_H
#define GUARD_PYTHON_FRAMES_H

#include "common/base/text.h"

struct python_frame {
    const void *address;
    const void *code;
    int byte_offset;
    uint32_t links; /* from the innermost frame, counting the interpreter's own frames too */
    /* It differs for other code at a dead one's address. Now and then it changes with no cause. */
    uint64_t identity;
};

/* Innermost first. None on a thread without Python, or in an interpreter of unknown layout. */
size_t python_backtrace(struct python_frame *frames, size_t capacity);

/* Enough to tell one call from the next, when no op lies between them. */
enum {
    PYTHON_TOP_LINKS = 7
};

/* A stack as a whole. That is quicker to read than its frames, and enough to recognise it. */
struct python_stack {
    uint64_t top;     /* the identity of its innermost frames */
    const void *rest; /* the first frame below those */
};

/* Its address, or NULL when there is none. */
const void *python_innermost_frame(void);
struct python_stack python_stack_from(const void *innermost);

/* Of all the frames that a site can hold. */
uint64_t python_stack_identity(struct python_stack stack);

/* Whether this is a Python process, but the calling thread is running no Python code. */
bool python_runs_elsewhere(void);

/* Of the frame that far out, whose function has one and shares it with no inner function. */
const void *python_first_argument(const void *innermost, uint32_t links);
const char *python_type_name(const void *object);

/* "file.py:12 in function". Only while the frame is still on this thread's stack. */
void python_frame_describe(const struct python_frame *frame, struct text *text);

#endif

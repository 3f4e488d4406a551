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
    /* It differs for other code at a dead one's address. Now and then it changes with no cause. */
    uint64_t identity;
};

/* Innermost first. None on a thread without Python, or in an interpreter of unknown layout. */
size_t python_backtrace(struct python_frame *frames, size_t capacity);

/* Enough frames to tell one call from the next, when no op lies between them. */
enum {
    PYTHON_TOP_DEPTH = 4
};

/* A stack as a whole. That is quicker to read than its frames, and enough to recognise it. */
struct python_stack {
    const void *innermost; /* the address of that frame; NULL when there is none */
    uint64_t identity;
    uint64_t top;     /* the identity of its innermost frames */
    size_t own_depth; /* how many frames lie above the boundary; all, if that is not among them */
};

/* Of the frames that python_backtrace would give. The boundary is a frame's address, or NULL. */
void python_read_stack(struct python_stack *stack, size_t capacity, const void *boundary);

/* Whether this is a Python process, but the calling thread is running no Python code. */
bool python_runs_elsewhere(void);

/* Of the frame at this index, whose function has one and shares it with no inner function. */
const void *python_first_argument(const struct python_stack *stack, size_t index);
const char *python_type_name(const void *object);

/* "file.py:12 in function". Only while the frame is still on this thread's stack. */
void python_frame_describe(const struct python_frame *frame, struct text *text);

#endif

/*
 * Reads the calling thread's Python frames straight from the interpreter's structures. Wrappers
 * mostly run without the GIL and must not take it, but a thread's own frames are still while it is
 * in the call.
 */
#ifndef GUARD_PYTHON_FRAMES_H
#define GUARD_PYTHON_FRAMES_H

#include "common/text.h"

struct python_frame {
    const void *address;
    const void *code;
    int byte_offset;
    uint64_t identity; /* differs for another code object that takes a dead one's address */
};

/* Innermost first. None on a thread without Python, or in an interpreter of unknown layout. */
size_t python_backtrace(struct python_frame *frames, size_t capacity);

/* Whether this is a Python process, but the calling thread is running no Python code. */
bool python_runs_elsewhere(void);

/* Of a function that has one, and shares it with no inner function. */
const void *python_first_argument(const struct python_frame *frame);
const char *python_type_name(const void *object);

/* "file.py:12 in function". Only while the frame is still on this thread's stack. */
void python_frame_describe(const struct python_frame *frame, struct text *text);

#endif

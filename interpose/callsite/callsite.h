/* Interns stacks. Neither function returns NULL, or may be called with the engine's lock. */
#ifndef GUARD_CALLSITE_H
#define GUARD_CALLSITE_H

#include "common/model/site.h"
#include "interpose/callsite/python_frames.h"

const struct site *callsite_of_python(const struct python_frame *python, size_t depth);

/* The calling thread's. It may take the loader's lock. */
const struct site *callsite_native(void);

#endif

/*
 * Reads the module and the phase off the Python stack. Hooks on modules would slow every call and
 * change what torch.compile sees, so the companion only says which functions to look for, and
 * names each module once.
 */
#ifndef GUARD_MODULES_H
#define GUARD_MODULES_H

#include "common/scope.h"
#include "common/site.h"
#include "interpose/python_frames.h"

/* The function's frames are in that phase. For the forward pass, its first argument is a module. */
void modules_watch_code(const void *code, enum phase phase);

/* The strings are copied. */
void modules_name(const void *object, const char *path, const char *class_name);
void modules_forget(const void *object);

/* Only the phase and the module are set. */
struct scope scope_of_frames(const struct python_frame *frames, size_t depth,
                             const struct site *site);

#endif

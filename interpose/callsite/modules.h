/*
 * Reads the module and the phase off the Python stack. Hooks on modules would slow every call and
 * change what torch.compile sees, so the companion only says which functions to look for, and
 * names each module once.
 */
#ifndef GUARD_MODULES_H
#define GUARD_MODULES_H

#include "common/model/scope.h"
#include "common/model/site.h"
#include "interpose/callsite/python_frames.h"

/* The function's frames are in that phase. For the forward pass, its first argument is a module. */
void modules_watch_code(const void *code, enum phase phase);

/* The strings are copied. */
void modules_name(const void *object, const char *path, const char *class_name, bool is_aside);

/* The module, which may be NULL, has made a node for autograd. */
static inline void modules_note_gradients(const struct module *module)
{
    if (module != NULL && module->is_aside) {
        ((struct module *)module)->is_aside = false;
    }
}

void modules_forget(const void *object);

/* NULL unless the object has been named. */
const struct module *module_named(const void *object);

/* It rises with each function that is watched. */
size_t modules_watched_count(void);

/* The phase of the innermost watched frame, and its index. */
enum phase phase_of_frames(const struct python_frame *frames, size_t depth, size_t *index);

/* A thread's last look-up. It stands until a module is named or forgotten. */
struct last_module {
    const void *object;
    uint64_t changes;
    const struct module *module;
};

/* One that has no name yet gets a stand-in for this site, and the companion is asked. */
const struct module *module_of(const void *object, const struct site *site,
                               struct last_module *last);

#endif

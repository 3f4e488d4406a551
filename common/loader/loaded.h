/*
 * Looks into the objects that the process has loaded, by reading their symbol tables.
 * dlsym would not do: it cannot see libraries opened RTLD_LOCAL, as PyTorch's are, and every call
 * to it wipes the job's pending dlerror.
 */
#ifndef GUARD_LOADED_H
#define GUARD_LOADED_H

#include "common/containers/intervals.h"

/*
 * The first definition in an object loaded after the guard: the one that the guard shadows.
 * Given a version, a definition with another version does not match; one without any does.
 */
void *loaded_next_symbol(const char *name, const char *version);

/* The same for a function of libc, which comes before the guard unless that was preloaded. */
void *loaded_libc_symbol(const char *name);

/* Whether more than one object after the guard has such a definition. */
bool loaded_has_several(const char *name, const char *version);

/* The first definition in any object but the guard, the program included. */
void *loaded_symbol(const char *name);

/* The definition in the object that holds `neighbour`. */
void *loaded_symbol_beside(const void *neighbour, const char *name, const char *version);

struct loaded_object {
    const char *path; /* empty for the program itself */
    uintptr_t load_bias;
    struct range range;
};

bool loaded_object_at(uintptr_t address, struct loaded_object *object);
struct loaded_object loaded_guard(void);

/*
 * To go around anything else that takes the loader's list. A fork waits until none is under way:
 * its child would inherit the list's lock, and hang at its first dlopen.
 */
void loaded_begin_use(void);
void loaded_end_use(void);

#endif

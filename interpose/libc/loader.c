/*
 * Hands out wrappers through dlsym, which is how static runtimes and Triton reach the driver, and
 * answers NVTX's search for a tool.
 */
#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "common/loader/driver.h"
#include "common/loader/libc.h"
#include "common/loader/loaded.h"
#include "interpose/core/hook.h"
#include "interpose/kernels/kernel.h"
#include "interpose/nvtx/nvtx_attach.h"

/* glibc keeps this version of dlsym in every release for x86-64. */
#define OLDEST_DLSYM_VERSION "GLIBC_2.2.5"

typedef void *(*dlsym_function)(void *handle, const char *name);

dlsym_function dlsym_choose(void *handle, const char *name);

/* Sanitizers and allocators call dlsym before libc is ready, so nothing is initialised here. */
static dlsym_function next_dlsym(void)
{
    static _Atomic(dlsym_function) next;
    if (atomic_load_explicit(&next, memory_order_relaxed) == NULL) {
        dlsym_function from_libc = (dlsym_function)dlvsym(RTLD_NEXT, "dlsym", OLDEST_DLSYM_VERSION);
        /* Another preloaded library may wrap it too. */
        atomic_store(&next, (dlsym_function)from_libc(RTLD_NEXT, "dlsym"));
    }
    return atomic_load_explicit(&next, memory_order_relaxed);
}

/* By hand, since strncmp may itself be an interceptor that is still being looked up. */
static bool starts_with(const char *name, const char *prefix)
{
    while (*prefix != '\0' && *name == *prefix) {
        name++;
        prefix++;
    }
    return *prefix == '\0';
}

static struct hook *const *find_hook(struct hook *const *from, const char *name)
{
    for (; from < __stop_guard_hooks; from++) {
        if ((*from)->symbol != NULL && strcmp((*from)->symbol, name) == 0) {
            return from;
        }
    }
    return NULL;
}

static struct hook *const *first_hook(const char *name)
{
    bool may_be_ours = name != NULL && (starts_with(name, "cu") || starts_with(name, "nccl") ||
                                        starts_with(name, "__cuda"));
    return may_be_ours ? find_hook(__start_guard_hooks, name) : NULL;
}

/* Fails as the job's own lookup would have without our export, dlerror included. */
static void *dlsym_past_guard(void *handle, const char *name)
{
    (void)handle;
    void *volatile found = next_dlsym()(RTLD_NEXT, name); /* volatile: it must not be a tail call */
    return found;
}

static void *dlsym_with_wrappers(void *handle, const char *name)
{
    any_function found = (any_function)next_dlsym()(handle, name);
    for (struct hook *const *entry = first_hook(name); found != NULL && entry != NULL;
         entry = find_hook(entry + 1, name)) {
        struct hook *hook = *entry;
        /* Only the global scope holds our export, and a library loaded privately is not in it. */
        if (found == hook->wrapper) {
            return dlsym_past_guard(handle, name) != NULL ? (void *)found : NULL;
        }
        if (found == hook_target(hook)) {
            return (void *)hook->wrapper;
        }
    }
    return (void *)found;
}

static void *dlsym_for_nvtx(void *handle, const char *name)
{
    struct link_map *library = NULL;
    if (dlinfo(handle, RTLD_DI_LINKMAP, &library) == 0 &&
        library->l_addr == loaded_guard().load_bias) {
        return nvtx_initializer_alone();
    }
    void *found = next_dlsym()(handle, name);
    return found != NULL ? nvtx_initializer_beside(found) : NULL;
}

dlsym_function dlsym_choose(void *handle, const char *name)
{
    bool is_in_library = handle != RTLD_DEFAULT && handle != RTLD_NEXT;
    if (is_in_library && name != NULL && starts_with(name, NVTX_INITIALIZER) &&
        nvtx_wants_initializer(name)) {
        return dlsym_for_nvtx;
    }
    if (first_hook(name) == NULL) {
        return next_dlsym();
    }
    if (is_in_library) {
        return dlsym_with_wrappers;
    }
    /* Our export must not pass for a library that is not there. */
    return loaded_symbol(name) != NULL ? next_dlsym() : dlsym_past_guard;
}

/* A library that is opened again may land at another address. */
EXPORTED int dlclose(void *handle)
{
    int (*real)(void *) = (int (*)(void *))loaded_libc_symbol("dlclose");
    int status = real(handle);
    hooks_forget_targets();
    kernels_forget_host_stubs();
    driver_forget();
    return status;
}

/* Setting the variable instead would pass it on to children, and keep out a profiler set later. */
EXPORTED char *getenv(const char *name)
{
    char *value = LIBC(getenv)(name);
    if (starts_with(name, NVTX_TOOL_VARIABLE) && nvtx_begins_search(name) && value == NULL) {
        return (char *)loaded_guard().path;
    }
    return value;
}

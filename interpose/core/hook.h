/* One wrapped symbol, and the real function behind it. */
#ifndef GUARD_HOOK_H
#define GUARD_HOOK_H

#include <stdatomic.h>

#include "common/base/heap.h"

typedef void (*any_function)(void);

/* A library's own use of CUDA is partly the job's concern; the runtime's use of the driver is not.
 */
enum layer {
    LAYER_NONE, /* as a hook's: it acts on every call, whoever makes it */
    LAYER_CUDA,
    LAYER_LIBRARY
};

struct binding;

struct hook {
    _Alignas(CACHE_LINE) const
        char *name;      /* as reports show it, and as cuGetProcAddress knows it */
    const char *symbol;  /* NULL for a wrapper that only cuGetProcAddress hands out */
    const char *version; /* the ELF version, which tells CUDA 12's libraries from 13's */
    int driver_version;  /* the version that picks this ABI in cuGetProcAddress */
    enum layer layer;
    bool is_per_thread; /* the null stream is the per-thread one */
    any_function wrapper;
    _Atomic(any_function) target;
    _Atomic(const struct binding *) bindings;
};

any_function hook_look_up_target(struct hook *hook);

/* The first function that the wrapper shadows, or NULL. It is looked up when first needed. */
static inline any_function hook_target(struct hook *hook)
{
    any_function target = atomic_load_explicit(&hook->target, memory_order_relaxed);
    return target != NULL ? target : hook_look_up_target(hook);
}

/* The function that this caller would have reached without the guard. It says so if there is none.
 */
any_function hook_target_for(struct hook *hook, const void *return_address);

/* Another function of the target's library, or NULL. The name must be a literal. */
any_function hook_sibling(const struct hook *hook, any_function target, const char *symbol);

/* To be called when a library has been closed. */
void hooks_forget_targets(void);

/* The linker gathers every hook between these two. */
extern struct hook *const __start_guard_hooks[] __attribute__((visibility("hidden")));
extern struct hook *const __stop_guard_hooks[] __attribute__((visibility("hidden")));

#define REGISTER_HOOK(id) \
    static struct hook *const entry_##id __attribute__((used, section("guard_hooks"))) = &hook_##id

#endif

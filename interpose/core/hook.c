#include "interpose/core/hook.h"

#include <dlfcn.h>
#include <stdatomic.h>

#include "common/base/escape.h"
#include "common/base/heap.h"
#include "common/base/message.h"
#include "common/loader/loaded.h"

enum {
    SIBLING_CACHE_SIZE = 8,
    CLOSE_BINDING_COUNT = 256
};

/* What one calling object reaches. Never changed or freed, since lists are read with no lock. */
struct binding {
    const struct binding *next;
    struct range caller;
    any_function target;
};

struct sibling {
    const char *symbol;
    any_function neighbour;
    unsigned closings;
    any_function function;
};

READ_MOSTLY static atomic_uint closings;

SLOW_PATH static any_function first_definition(const char *symbol, const char *version)
{
    void *function = loaded_next_symbol(symbol, version);
    /* A caller that asks for no version is bound to our oldest, whichever library it has. */
    if (function == NULL && version != NULL) {
        function = loaded_next_symbol(symbol, NULL);
    }
    return (any_function)function;
}

SLOW_PATH any_function hook_look_up_target(struct hook *hook)
{
    if (hook->symbol != NULL) {
        hook->target = first_definition(hook->symbol, hook->version);
    }
    return hook->target;
}

static void *definition_in_scope(const struct hook *hook, void *scope)
{
    void *(*real_dlsym)(void *, const char *) = loaded_libc_symbol("dlsym");
    void *found = real_dlsym(scope, hook->symbol);
    if (found != NULL && found == loaded_symbol_beside(found, hook->symbol, hook->version)) {
        return found;
    }
    return hook->version != NULL ? dlvsym(scope, hook->symbol, hook->version) : NULL;
}

/*
 * Wheels may each carry a private copy of a library, with state of its own. Only the loader knows
 * which one a caller would have reached, so in this one case its dlerror is not preserved.
 */
static any_function ask_loader(const struct hook *hook, const char *caller_path)
{
    int (*real_dlclose)(void *) = loaded_libc_symbol("dlclose");
    void *found = definition_in_scope(hook, RTLD_NEXT);
    void *caller = found == NULL ? dlopen(caller_path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (caller != NULL) {
        found = definition_in_scope(hook, caller);
        real_dlclose(caller);
    }
    dlerror();
    return found != (void *)hook->wrapper ? (any_function)found : NULL;
}

/* Every call reads some, so the first lie side by side and not all over the job's heap. */
static struct binding *new_binding(void)
{
    static struct binding close_together[CLOSE_BINDING_COUNT];
    static atomic_size_t made;
    size_t index = atomic_fetch_add(&made, 1);
    return index < CLOSE_BINDING_COUNT ? &close_together[index] : HEAP_NEW(struct binding);
}

/* One that another thread adds at the same moment is lost, and just made again. */
static void remember_binding(struct hook *hook, struct range caller, any_function target)
{
    struct binding *binding = new_binding();
    *binding = (struct binding){atomic_load(&hook->bindings), caller, target};
    atomic_store(&hook->bindings, binding);
}

static any_function bind_caller(struct hook *hook, uintptr_t return_address)
{
    struct loaded_object caller;
    any_function target = hook_target(hook);
    if (target == NULL || !loaded_object_at(return_address, &caller)) {
        return target;
    }
    if (loaded_has_several(hook->symbol, hook->version)) {
        any_function own = ask_loader(hook, caller.path);
        target = own != NULL ? own : target;
    }
    ESCAPABLE(remember_binding(hook, caller.range, target));
    return target;
}

SLOW_PATH static any_function target_for_new_caller(struct hook *hook, uintptr_t address)
{
    any_function target = hook->symbol != NULL ? bind_caller(hook, address) : hook_target(hook);
    if (target == NULL) {
        message("%s was called, but no loaded library defines it", hook->name);
    }
    return target;
}

HOT_PATH any_function hook_target_for(struct hook *hook, const void *return_address)
{
    uintptr_t address = (uintptr_t)return_address;
    for (const struct binding *binding = hook->bindings; binding != NULL; binding = binding->next) {
        if (binding->caller.start <= address && address < binding->caller.end) {
            return binding->target;
        }
    }
    any_function only_target = hook->symbol == NULL ? hook->target : NULL;
    return only_target != NULL ? only_target : target_for_new_caller(hook, address);
}

__attribute__((hot, noinline)) any_function hook_sibling(const struct hook *hook,
                                                         any_function target, const char *symbol)
{
    static _Thread_local struct sibling cache[SIBLING_CACHE_SIZE];
    static _Thread_local unsigned next_victim;
    struct sibling wanted = {symbol, target, atomic_load(&closings), NULL};
    for (size_t i = 0; i < SIBLING_CACHE_SIZE; i++) {
        if (cache[i].symbol == symbol && cache[i].neighbour == target &&
            cache[i].closings == wanted.closings) {
            return cache[i].function;
        }
    }
    /* The target may be another interposer's, which has no such function. */
    wanted.function = (any_function)loaded_symbol_beside((void *)target, symbol, NULL);
    if (wanted.function == NULL) {
        wanted.function = first_definition(symbol, hook->version);
    }
    cache[next_victim++ % SIBLING_CACHE_SIZE] = wanted;
    return wanted.function;
}

void hooks_forget_targets(void)
{
    atomic_fetch_add(&closings, 1);
    for (struct hook *const *entry = __start_guard_hooks; entry < __stop_guard_hooks; entry++) {
        if ((*entry)->symbol != NULL) {
            atomic_store(&(*entry)->target, NULL);
            atomic_store(&(*entry)->bindings, NULL);
        }
    }
}

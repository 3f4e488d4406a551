#include "common/loader/libc.h"

#include <stdatomic.h>

#include "common/loader/loaded.h"

#define QUOTED(name) #name,

void *libc_function(enum libc_function function)
{
    static const char *const NAMES[] = {LIBC_FUNCTIONS(QUOTED)};
    static _Atomic(void *) found[LIBC_FUNCTION_COUNT];
    if (atomic_load_explicit(&found[function], memory_order_relaxed) == NULL) {
        atomic_store(&found[function], loaded_libc_symbol(NAMES[function]));
    }
    return atomic_load_explicit(&found[function], memory_order_relaxed);
}

/* The search takes a lock, which a signal handler or a forked child must not wait for. */
__attribute__((constructor)) static void find_functions_early(void)
{
    for (enum libc_function function = 0; function < LIBC_FUNCTION_COUNT; function++) {
        libc_function(function);
    }
}

/* The private parts of PyTorch that the guard relies on, and which of them it has had to give up.
 */
#ifndef GUARD_LOST_HOOKS_H
#define GUARD_LOST_HOOKS_H

#include "common/results/coverage.h"

/* In the order of their counters, from LOST_ALLOCATOR on. */
enum torch_hook {
    HOOK_ALLOCATOR,
    HOOK_BIRTHS,
    HOOK_ITERATOR,
    HOOK_DISPATCHER,
    HOOK_AUTOGRAD,
    TORCH_HOOK_COUNT
};

/* Says so once, and counts it. */
void torch_hook_lose(enum torch_hook hook, const char *reason);
bool torch_hook_is_lost(enum torch_hook hook);

/* "iterator", and what goes without it. */
const char *torch_hook_name(enum torch_hook hook);
const char *torch_hook_loss(enum torch_hook hook);

#endif

#include "common/results/lost_hooks.h"

#include <stdatomic.h>

#include "common/base/message.h"

_Static_assert(LOST_ALLOCATOR + TORCH_HOOK_COUNT == COUNTER_COUNT, "each hook has a counter");

static const struct {
    const char *name;
    const char *loss;
} HOOKS[TORCH_HOOK_COUNT] = {
    [HOOK_ALLOCATOR] = {"allocator", "reuse of freed tensors' memory goes unseen"},
    [HOOK_BIRTHS] = {"birth", "tensors have no known types or shapes"},
    [HOOK_ITERATOR] = {"iterator", "most launches cost more, and some are only guessed at"},
    [HOOK_DISPATCHER] = {"dispatcher", "one launch in ten is only guessed at"},
    [HOOK_AUTOGRAD] = {"autograd", "backward ops have no lines or modules"},
};

READ_MOSTLY static atomic_bool is_lost[TORCH_HOOK_COUNT];

const char *torch_hook_name(enum torch_hook hook)
{
    return HOOKS[hook].name;
}

const char *torch_hook_loss(enum torch_hook hook)
{
    return HOOKS[hook].loss;
}

SLOW_PATH void torch_hook_lose(enum torch_hook hook, const char *reason)
{
    if (!atomic_exchange(&is_lost[hook], true)) {
        coverage_add((enum counter)(LOST_ALLOCATOR + hook), 1);
        message("PyTorch's %s hook is lost (%s): %s", torch_hook_name(hook), reason,
                torch_hook_loss(hook));
    }
}

bool torch_hook_is_lost(enum torch_hook hook)
{
    return is_lost[hook];
}

/* Stacks form a tree: the first return address that differs from one stack's leads to the next. */
#include "common/loader/native_stacks.h"

#include <string.h>

#include "common/base/heap.h"
#include "common/loader/unwinder.h"

enum {
    STACK_LIMIT = 4096
};

struct native_stack {
    const struct site *site; /* NULL for a stack that has to be unwound every time */
    size_t first_unchecked;  /* the way here has checked the slots before it */
    size_t slot_count;
    struct return_slot slots[];
};

/* Where the stack that was tried last turned out to differ. */
struct parting {
    const struct native_stack *from;
    size_t depth;
};

static size_t shared_slots(const struct native_stack *stack, struct parting parting)
{
    bool is_alike =
        parting.from != NULL && parting.depth < stack->slot_count &&
        stack->slots[parting.depth].place == parting.from->slots[parting.depth].place &&
        memcmp(stack->slots, parting.from->slots, parting.depth * sizeof(struct return_slot)) == 0;
    return is_alike ? parting.depth + 1 : 0;
}

__attribute__((noinline)) static void learn(struct native_stacks *known, uint64_t key,
                                            const void *frame, const struct site *site,
                                            size_t depth, struct parting parting)
{
    struct return_slot slots[UNWINDER_MAX_SLOTS];
    size_t count = unwinder_find_slots(frame, depth, slots);
    struct native_stack *stack = heap_allocate(sizeof(*stack) + count * sizeof(*slots));
    memcpy(stack->slots, slots, count * sizeof(*slots));
    stack->site = count > 0 ? site : NULL;
    stack->slot_count = count;
    stack->first_unchecked = shared_slots(stack, parting);
    table_put(&known->stacks, key, stack);
}

const struct site *native_stacks_site(struct native_stacks *known, const void *frame,
                                      const struct site *(*unwind)(size_t *depth))
{
    uint64_t key = (uintptr_t)frame;
    struct parting parting = {0};
    const struct native_stack *stack = NULL;
    while ((stack = table_get(&known->stacks, key)) != NULL) {
        size_t depth = stack->first_unchecked;
        while (depth < stack->slot_count &&
               unwinder_read_slot(stack->slots[depth].place) == stack->slots[depth].address) {
            depth++;
        }
        if (depth == stack->slot_count) {
            return stack->site != NULL ? stack->site : unwind(&depth);
        }
        parting = (struct parting){stack, depth};
        key = hash_mix(hash_mix(key, depth), unwinder_read_slot(stack->slots[depth].place));
    }
    size_t depth = 0;
    const struct site *site = unwind(&depth);
    /* There are no frames until the unwinder has been loaded. */
    if (depth > 0 && known->stacks.count < STACK_LIMIT) {
        learn(known, key, frame, site, depth, parting);
    }
    return site;
}

void native_stacks_free(struct native_stacks *known)
{
    for (size_t i = 0; i < known->stacks.capacity; i++) {
        heap_free(known->stacks.slots[i].value);
    }
    table_free(&known->stacks);
}

#include "interpose/place.h"

#include "interpose/callsite.h"
#include "interpose/regions.h"
#include "interpose/thread.h"
#include "interpose/torch/modules.h"

struct stack {
    struct python_frame frames[SITE_MAX_DEPTH];
    size_t depth;
    size_t own_depth; /* the frames above those that only started the backward pass */
    const struct node *node;
};

static void read_stack(struct stack *stack)
{
    stack->node = autograd_node_here();
    stack->depth = python_backtrace(stack->frames, SITE_MAX_DEPTH);
    const void *caller = stack->node != NULL ? stack->node->python_caller : NULL;
    stack->own_depth = 0;
    while (stack->own_depth < stack->depth && stack->frames[stack->own_depth].address != caller) {
        stack->own_depth++;
    }
}

static bool takes_forward_site(const struct stack *stack)
{
    return stack->own_depth == 0 && stack->node != NULL && stack->node->forward.site != NULL;
}

static const struct site *site_of(const struct stack *stack)
{
    if (takes_forward_site(stack)) {
        return stack->node->forward.site;
    }
    return stack->depth > 0 ? callsite_of_python(stack->frames, stack->depth) : callsite_native();
}

const struct site *site_here(void)
{
    struct stack stack;
    read_stack(&stack);
    return site_of(&stack);
}

/* A region around the forward op, or around the call to backward, takes in the backward op. */
static struct region region_in_backward(struct region own, const struct node *node)
{
    const struct region others[] = {node->forward.region, autograd_region_of_backward()};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        own.name = own.name != NULL ? own.name : others[i].name;
        own.is_ignored = own.is_ignored || others[i].is_ignored;
    }
    return own;
}

struct place place_here(void)
{
    struct stack stack;
    read_stack(&stack);
    struct place place = {.site = site_of(&stack)};
    place.scope = scope_of_frames(stack.frames, stack.own_depth, place.site);
    place.scope.region = region_here();
    if (stack.node == NULL) {
        /* A loss makes autograd nodes outside any module too, even in an optimizer's closure. */
        if (place.site == this_thread()->autograd.last_forward_site) {
            place.scope.phase = PHASE_FORWARD;
        }
        return place;
    }
    /* A module on the stack means that a checkpoint is running its forward pass again. */
    if (place.scope.module == NULL) {
        place.scope.module = stack.node->forward.module;
        place.scope.node = stack.node->name;
    } else {
        place.scope.node = "recomputation";
    }
    if (place.scope.phase != PHASE_OPTIMIZER) {
        place.scope.phase = PHASE_BACKWARD;
    }
    place.scope.region = region_in_backward(place.scope.region, stack.node);
    place.scope.has_forward_site = takes_forward_site(&stack);
    return place;
}

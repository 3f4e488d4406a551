#include "interpose/callsite/place.h"

#include "interpose/callsite/callsite.h"
#include "interpose/callsite/regions.h"
#include "interpose/core/thread.h"

struct stack {
    struct python_stack python; /* its own frames lie above those that only started backward */
    const struct node *node;
};

/* One call from Python may make several nodes, as a linear layer does with its views. */
static bool goes_on_from(enum operator_stage last, enum operator_stage stage)
{
    return last != STAGE_NONE && (last < stage || (last == STAGE_NODE && stage == STAGE_NODE));
}

/* Frames are seldom in the cache, so an operator's node, block and op share one walk. */
static void read_stack(struct thread *thread, struct stack *stack, enum operator_stage stage)
{
    stack->node = autograd_node_of(&thread->autograd);
    const void *caller = stack->node != NULL ? stack->node->python_caller : NULL;
    struct last_walk *last = &thread->recent_places.walk;
    bool may_share = last->caller == caller && goes_on_from(last->stage, stage);
    last->stage = stage;
    if (may_share) {
        python_read_stack(&stack->python, PYTHON_TOP_DEPTH, caller);
        if (stack->python.innermost == last->stack.innermost &&
            stack->python.top == last->stack.top) {
            stack->python = last->stack;
            return;
        }
    }
    python_read_stack(&stack->python, SITE_MAX_DEPTH, caller);
    last->stack = stack->python;
    last->caller = caller;
}

SLOW_PATH static struct known_stack learn(uint64_t key, size_t own_depth)
{
    struct python_frame frames[SITE_MAX_DEPTH];
    size_t depth = python_backtrace(frames, SITE_MAX_DEPTH);
    size_t phase_frame = 0;
    enum phase phase = phase_of_frames(frames, own_depth, &phase_frame);
    return (struct known_stack){key, callsite_of_python(frames, depth), phase, phase_frame, 0};
}

static const struct known_stack *recognise(struct thread *thread, const struct python_stack *stack)
{
    uint64_t key = hash_mix(stack->identity + stack->own_depth, modules_watched_count());
    struct recent_places *recent = &thread->recent_places;
    uint16_t slot = key % RECENT_STACK_COUNT;
    struct known_stack *known = &recent->stacks[slot];
    if (known->key != key || known->site == NULL) {
        *known = learn(key, stack->own_depth);
    }
    /* A step goes the way of the last one, but has pushed its slots out of the caches. */
    if (slot != recent->last_slot) {
        recent->stacks[recent->last_slot].follower = slot;
        recent->last_slot = slot;
        __builtin_prefetch(&recent->stacks[known->follower]);
    }
    return known;
}

static bool takes_forward_site(const struct stack *stack)
{
    return stack->python.own_depth == 0 && stack->node != NULL && stack->node->forward.site != NULL;
}

/* Short of a module's call, the same top frames may be a library's helpers on another errand. */
static bool is_told_by_top(const struct known_stack *known)
{
    return known->phase != PHASE_NONE && known->phase_frame < PYTHON_TOP_DEPTH;
}

/* NULL when the frames do not give the site. */
static const struct known_stack *known_stack_of(struct thread *thread, const struct stack *stack)
{
    bool has_frames = stack->python.innermost != NULL && !takes_forward_site(stack);
    const struct known_stack *known = has_frames ? recognise(thread, &stack->python) : NULL;
    if (known != NULL && !is_told_by_top(known)) {
        thread->recent_places.walk.stage = STAGE_NONE;
    }
    return known;
}

static const struct site *site_of(const struct stack *stack, const struct known_stack *known)
{
    if (known != NULL) {
        return known->site;
    }
    return takes_forward_site(stack) ? stack->node->forward.site : callsite_native();
}

static const struct module *module_on(struct thread *thread, const struct stack *stack,
                                      const struct known_stack *known)
{
    bool is_in_module = known != NULL && known->phase == PHASE_FORWARD;
    const void *self =
        is_in_module ? python_first_argument(&stack->python, known->phase_frame) : NULL;
    return self != NULL ? module_of(self, known->site, &thread->recent_places.module) : NULL;
}

HOT_PATH static const struct site *site_at(enum operator_stage stage)
{
    struct thread *thread = this_thread();
    struct stack stack;
    read_stack(thread, &stack, stage);
    return site_of(&stack, known_stack_of(thread, &stack));
}

HOT_PATH static struct place place_at(enum operator_stage stage)
{
    struct thread *thread = this_thread();
    struct stack stack;
    read_stack(thread, &stack, stage);
    const struct known_stack *known = known_stack_of(thread, &stack);
    const struct site *site = site_of(&stack, known);
    enum phase phase = known != NULL ? known->phase : PHASE_NONE;
    const struct module *module = module_on(thread, &stack, known);
    struct region region = region_here();
    const char *node = NULL;
    /* A module on the stack means that a checkpoint is running its forward pass again. */
    bool is_recomputed = stack.node != NULL && module != NULL;
    if (stack.node != NULL) {
        node = is_recomputed ? "recomputation" : stack.node->name;
        module = module != NULL ? module : stack.node->forward.module;
        phase = phase == PHASE_OPTIMIZER ? phase : PHASE_BACKWARD;
        region = region_within(region, stack.node->region);
    } else if (site == thread->autograd.last_forward_site) {
        /* A loss makes autograd nodes outside any module too, even in an optimizer's closure. */
        phase = PHASE_FORWARD;
    }
    return (struct place){
        .site = site,
        .scope = {.phase = phase,
                  .forward_index = stack.node != NULL ? stack.node->forward.index : 0,
                  .module = module,
                  .node = node,
                  .region = region,
                  .has_forward_site = takes_forward_site(&stack),
                  .is_recomputed = is_recomputed},
    };
}

const struct site *site_here(void)
{
    return site_at(STAGE_NONE);
}

const struct site *site_of_block(void)
{
    return site_at(STAGE_BLOCK);
}

struct place place_of_node(void)
{
    return place_at(STAGE_NODE);
}

struct place place_here(void)
{
    return place_at(STAGE_OP);
}

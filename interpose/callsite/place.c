#include "interpose/callsite/place.h"

#include "interpose/callsite/callsite.h"
#include "interpose/callsite/regions.h"
#include "interpose/core/thread.h"

struct stack {
    const void *innermost;           /* Python frame, or NULL */
    const struct known_stack *known; /* NULL when the frames do not give the site */
    const struct node *node;
    bool takes_forward_site;
};

/* The frames from the caller on only started the backward pass, and say nothing of the phase. */
SLOW_PATH static struct known_stack learn(uint64_t key, const void *caller)
{
    struct python_frame frames[SITE_MAX_DEPTH];
    size_t depth = python_backtrace(frames, SITE_MAX_DEPTH);
    size_t own_depth = 0;
    while (own_depth < depth && frames[own_depth].address != caller) {
        own_depth++;
    }
    size_t index = 0;
    enum phase phase = phase_of_frames(frames, own_depth, &index);
    return (struct known_stack){key, callsite_of_python(frames, depth), phase,
                                phase != PHASE_NONE ? frames[index].links : 0, 0};
}

/* Two stacks of one step must not push each other out, so each has a choice of slots. */
SLOW_PATH static uint16_t find_or_learn(struct recent_places *recent, uint64_t key,
                                        const void *caller)
{
    size_t home = hash_slot(key, RECENT_STACK_COUNT);
    size_t slot = home ^ recent->evictions % RECENT_STACK_WAYS;
    for (size_t way = RECENT_STACK_WAYS; way-- > 0;) {
        const struct known_stack *known = &recent->stacks[home ^ way];
        if (known->key == key && known->site != NULL) {
            return (uint16_t)(home ^ way);
        }
        slot = known->site == NULL ? home ^ way : slot;
    }
    recent->evictions++;
    recent->stacks[slot] = learn(key, caller);
    return (uint16_t)slot;
}

/* A step goes the way of the last one, but has pushed its slots out of the caches. */
static const struct known_stack *recognise(struct recent_places *recent, uint64_t identity,
                                           const void *caller)
{
    uint64_t key = hash_mix(identity + (uintptr_t)caller, modules_watched_count());
    uint16_t slot = recent->stacks[recent->last_slot].follower;
    if (recent->stacks[slot].key != key) {
        slot = (uint16_t)hash_slot(key, RECENT_STACK_COUNT);
    }
    if (recent->stacks[slot].key != key || recent->stacks[slot].site == NULL) {
        slot = find_or_learn(recent, key, caller);
    }
    if (slot != recent->last_slot) {
        recent->stacks[recent->last_slot].follower = slot;
        recent->last_slot = slot;
        __builtin_prefetch(&recent->stacks[recent->stacks[slot].follower]);
    }
    return &recent->stacks[slot];
}

/* One call from Python may make several nodes, as a linear layer does with its views. */
static bool goes_on_from(enum operator_stage last, enum operator_stage stage)
{
    return last != STAGE_NONE && (last < stage || (last == STAGE_NODE && stage == STAGE_NODE));
}

/* Short of a module's call, the same top frames may be a library's helpers on another errand. */
static bool is_told_by_top(const struct known_stack *known)
{
    return known->phase != PHASE_NONE && known->phase_links < PYTHON_TOP_LINKS;
}

/* Frames are seldom in the cache, so an operator's node, block and op share one walk. */
HOT_PATH static const struct known_stack *walk(struct recent_places *recent, const void *innermost,
                                               const void *caller, enum operator_stage stage)
{
    struct python_stack stack = python_stack_from(innermost);
    struct last_walk *last = &recent->walk;
    if (!goes_on_from(last->stage, stage) || last->top != stack.top ||
        last->innermost != innermost || last->caller != caller) {
        last->known = recognise(recent, python_stack_identity(stack), caller);
        last->caller = caller;
        last->innermost = innermost;
        last->top = stack.top;
    }
    last->stage = is_told_by_top(last->known) ? stage : STAGE_NONE;
    return last->known;
}

static struct stack read_stack(struct thread *thread, enum operator_stage stage)
{
    struct stack stack = {python_innermost_frame(), .node = autograd_node_of(&thread->autograd)};
    const void *caller = stack.node != NULL ? stack.node->python_caller : NULL;
    bool has_own_frames = stack.innermost != NULL && stack.innermost != caller;
    stack.takes_forward_site =
        !has_own_frames && stack.node != NULL && stack.node->forward.site != NULL;
    if (stack.innermost != NULL && !stack.takes_forward_site) {
        stack.known = walk(&thread->recent_places, stack.innermost, caller, stage);
    } else {
        thread->recent_places.walk.stage = STAGE_NONE;
    }
    return stack;
}

static const struct site *site_of(const struct stack *stack)
{
    if (stack->known != NULL) {
        return stack->known->site;
    }
    return stack->takes_forward_site ? stack->node->forward.site : callsite_native();
}

static const struct module *module_on(struct thread *thread, const struct stack *stack)
{
    const struct known_stack *known = stack->known;
    bool is_in_module = known != NULL && known->phase == PHASE_FORWARD;
    const void *self =
        is_in_module ? python_first_argument(stack->innermost, known->phase_links) : NULL;
    return self != NULL ? module_of(self, known->site, &thread->recent_places.module) : NULL;
}

HOT_PATH static const struct site *site_at(enum operator_stage stage)
{
    struct stack stack = read_stack(this_thread(), stage);
    return site_of(&stack);
}

HOT_PATH static struct place place_at(enum operator_stage stage)
{
    struct thread *thread = this_thread();
    struct stack stack = read_stack(thread, stage);
    const struct site *site = site_of(&stack);
    enum phase phase = stack.known != NULL ? stack.known->phase : PHASE_NONE;
    const struct module *module = module_on(thread, &stack);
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
                  .has_forward_site = stack.takes_forward_site,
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

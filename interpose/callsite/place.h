/* Where in the job the calling thread is. The engine's lock must not be held. */
#ifndef GUARD_PLACE_H
#define GUARD_PLACE_H

#include "common/model/op.h"
#include "common/model/progress.h"
#include "interpose/callsite/modules.h"

enum {
    RECENT_STACK_COUNT = 2048,
    RECENT_STACK_WAYS = 4
};

/* What a Python stack was found to mean. */
struct known_stack {
    uint64_t key;
    const struct site *site;
    enum phase phase;
    uint16_t phase_links; /* to the frame that gave the phase */
    uint16_t follower;    /* the slot of the stack that came next last time */
};

/* In the order in which one of PyTorch's operators comes to them. */
enum operator_stage {
    STAGE_NONE,
    STAGE_NODE,
    STAGE_BLOCK,
    STAGE_OP
};

struct last_walk {
    enum operator_stage stage;
    const void *caller;
    const void *innermost;
    uint64_t top;
    const struct known_stack *known;
};

/* Each thread has its own, so that a stack which it has met before takes no lock. */
struct recent_places {
    struct last_walk walk;
    struct last_module module;
    uint16_t last_slot;
    uint16_t evictions;
    struct known_stack stacks[RECENT_STACK_COUNT];
};

/* The site is the Python stack, or in the backward pass the forward op's, or the native stack. */
struct place place_here(void);
const struct site *site_here(void);

/* The same, for an autograd node and for an allocator's block. */
struct place place_of_node(void);
const struct site *site_of_block(void);

#endif

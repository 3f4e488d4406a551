/* The operators that a thread is inside, with their tensors. None of this takes a lock. */
#ifndef GUARD_OPERATOR_STACK_H
#define GUARD_OPERATOR_STACK_H

#include "interpose/operators/schema.h"

/* c10::IValue. */
struct boxed_value {
    union {
        const void *payload;
        uint8_t flag;
    };
    uint32_t tag;
};

struct tensor_list {
    struct operator_tensor *items;
    size_t count;
    size_t capacity;
};

/* What tells of an op's operands without its operator's tensors. */
enum explanation {
    UNEXPLAINED,
    BY_ITERATOR,
    BY_LIBRARY_CALL
};

struct operator_frame {
    const void *record; /* PyTorch's, which tells one call from another */
    struct dispatch_site *site;
    struct operator_call call;
    size_t first_argument;
    size_t first_newborn;
    bool wants_newborns; /* it knows its tensors, or an operator around it does */
    unsigned own_ops;
    enum explanation explained_by; /* of the last of those */
    bool has_inner_ops;
};

struct operator_stack {
    struct operator_frame *frames;
    size_t depth;
    size_t capacity;
    /* An operator that has begun without a frame, and will make one op of that form. */
    const struct operator_kind *announced;
    const struct operator_kind *announced_before; /* if that had not made its op yet */
    size_t announced_depth;
    enum explanation announced_form;
    bool is_in_announced; /* the latest op was that one */
    struct tensor_list arguments;
    struct tensor_list newborns;
};

/* Innermost, or NULL. */
static inline struct operator_frame *operators_top(const struct operator_stack *stack)
{
    return stack->depth > 0 ? &stack->frames[stack->depth - 1] : NULL;
}

struct operator_frame *operators_push(struct operator_stack *stack, const void *record);
void operators_take_arguments(struct operator_stack *stack, const struct schema *schema,
                              const struct boxed_value *values);
void operators_pop(struct operator_stack *stack);
void operators_free(struct operator_stack *stack);

void operators_note_block(struct operator_stack *stack, uint64_t address, uint64_t size);
void operators_note_block_free(struct operator_stack *stack, uint64_t address);

/* The thread issues an op. Returns the name of the operator that it belongs to, or NULL. */
const char *operators_note_work(struct operator_stack *stack, enum explanation explained_by);

/* The innermost call with its tensors as they are now, or NULL. */
struct operator_call *operators_current_call(struct operator_stack *stack);

/* The same without its bounds, which only a launch needs. */
struct operator_call *operators_ended_call(struct operator_stack *stack);

#endif

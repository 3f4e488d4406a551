/* Finds a .grad that is a graph's own output, and that a replay overwrites before it is used. */
#ifndef GUARD_OVERWRITES_H
#define GUARD_OVERWRITES_H

#include "reducers/graphs/graph_buffers.h"

/* The buffer at this address is that parameter's gradient. */
void overwrites_note_gradient(uint64_t address, const char *parameter);

/* Before a replay's ops, and after them. `launch` gives the replay's stream, site and step. */
void overwrites_before_replay(struct graph_uses *uses, const struct op *launch);
void overwrites_after_replay(const struct graph_uses *uses);

/* Whether an op of the backward pass has one tensor for both of its inputs. */
static inline bool op_may_double_gradient(const struct op *op)
{
    enum {
        FIRST_INPUT = 1,
        SECOND_INPUT,
        OPERAND_COUNT
    };
    return op->scope.node != NULL && op->access_count == OPERAND_COUNT &&
           view_equals(&op->accesses[FIRST_INPUT].view, &op->accesses[SECOND_INPUT].view);
}

/* For such an op. */
void overwrites_check_accumulation(const struct op *op);

#endif

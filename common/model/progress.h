/* How far the job has got: its ops and its steps, each counted from 1. Nothing here takes a lock.
 */
#ifndef GUARD_PROGRESS_H
#define GUARD_PROGRESS_H

#include "common/model/op.h"

struct place {
    const struct site *site;
    struct scope scope;
};

/* Where and when an op was issued. */
struct stamp {
    struct place place;
    uint32_t step;
    uint64_t index;
};

/* Counts an op. Its step is 0 while nothing has told of steps. */
struct stamp stamp_at(struct place place);

static inline void op_stamp(struct op *op, struct stamp stamp)
{
    op->site = stamp.place.site;
    op->scope = stamp.place.scope;
    op->step = stamp.step;
    op->index = stamp.index;
}

/* Counts the ops of a replay, which share its step. Returns the index of the first. */
uint64_t count_ops(uint64_t count);

/* No op so far has this index or a later one. */
uint64_t next_op_index(void);
uint32_t current_step(void);

/* The next step begins with the first op outside the optimizer and the backward pass. */
void step_end(void);

/* Returns the step that begins. From the first such call, only these calls count. */
uint32_t step_count_by_hand(void);
bool steps_are_by_hand(void);

#endif

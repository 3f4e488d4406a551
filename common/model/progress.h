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

/* While steps are held, step_end does nothing: more of the job's own step is to come. */
void steps_hold(bool is_held);

/*
 * The guard's count only ever rises, with each optimizer's turn, while the job's own numbers may
 * start anywhere, skip or start again. Checks use the count. Whatever people read or type uses
 * step_number.
 */
uint32_t step_number(uint32_t counted);

/* The job's loop begins its step of that number, or is in it. Later steps count on from there. */
void step_begin_as(uint32_t number);
void step_renumber(uint32_t number);

/* Corrects the present step's number, unless the job gave it. */
void step_shift(int32_t change);

/* The next step has the present one's number: it is another optimizer's turn in the same one. */
void step_repeat(void);

/* With the number, or else the one after the last. From then on, only these calls count. */
void step_count_by_hand(const uint32_t *number);
bool steps_are_by_hand(void);

#endif

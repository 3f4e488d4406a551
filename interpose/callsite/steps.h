/* Counts the job's steps, from 1. Nothing here may be called with the reducers' lock. */
#ifndef GUARD_STEPS_H
#define GUARD_STEPS_H

#include "common/model/scope.h"

/* The next step begins with the first op outside the optimizer and the backward pass. */
void step_end(void);

/* The job says that a step begins. From its first such call, only these calls count. */
void step_begin_by_hand(void);

/* 0 while nothing has told of steps. It ends the job when that is due. */
uint32_t step_of_op_in(enum phase phase);

/* At exit. */
void steps_finish(void);

#endif

/* Counts the job's steps. Nothing here may be called with the reducers' lock. */
#ifndef GUARD_STEPS_H
#define GUARD_STEPS_H

#include "common/support.h"

/* The job says that a step begins. From its first such call, only these calls count. */
void step_begin_by_hand(void);

#endif

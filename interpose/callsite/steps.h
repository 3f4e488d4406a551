/* Ends the job after the step that GUARD_STOP_AFTER names. */
#ifndef GUARD_STEPS_H
#define GUARD_STEPS_H

#include <stdint.h>

/* The job says that a step begins, and may give its number. */
void step_begin_by_hand(const int64_t *number);
void step_note_forward_op(uint32_t step);

/* At exit. */
void steps_finish(void);

#endif

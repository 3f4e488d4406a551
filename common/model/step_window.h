/* Steps in a row, which one thread may change while others ask. A zeroed one is closed. */
#ifndef GUARD_STEP_WINDOW_H
#define GUARD_STEP_WINDOW_H

#include "common/base/lock.h"
#include "common/model/progress.h"

/* Where steps are not known, so many ops stand for one. */
enum {
    OPS_FOR_A_STEP = 10000
};

#define NO_LAST_STEP UINT32_MAX

struct step_span {
    uint32_t first;
    uint32_t last; /* 0: it is empty */
};

/*
 * It is asked for in the job's numbers, which may leap, start again, or be shared by the turns of
 * several optimizers. So each change of number is one step, and which of the guard's own steps
 * those are is found as they come.
 */
struct step_window {
    _Atomic struct step_span counted;
    _Atomic uint64_t end_of_step_0;  /* an op's index */
    _Atomic uint32_t next_to_follow; /* 0 once the end is known */

    struct lock lock; /* covers the rest, and changes to the above */
    uint32_t first_number;
    uint32_t steps_left;
    uint32_t last_number;
    uint64_t reached; /* the number that the job would have by now, had it never gone back */
};

/* A span from 0 begins at once, in a job whose steps are not known yet. */
void step_window_set(struct step_window *window, struct step_span numbers);
bool step_window_has(struct step_window *window, uint32_t step);

#endif

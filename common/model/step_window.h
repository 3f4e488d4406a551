/* Steps in a row, which one thread may change while others ask. A zeroed one is closed. */
#ifndef GUARD_STEP_WINDOW_H
#define GUARD_STEP_WINDOW_H

#include <stdatomic.h>

#include "common/model/progress.h"

/* Where steps are not known, so many ops stand for one. */
enum {
    OPS_FOR_A_STEP = 10000
};

#define NO_LAST_STEP UINT32_MAX

/* In the job's own numbers. If the first is 0, its steps are not known yet, and are counted. */
struct step_span {
    uint32_t first;
    uint32_t last; /* 0: it is empty */
};

struct step_window {
    _Atomic struct step_span span;
    _Atomic uint64_t end_of_step_0; /* an op's index */
    /* In the guard's count, since a job may use its numbers again. */
    _Atomic uint32_t opened_in;
    _Atomic uint32_t closed_from;
};

static inline void step_window_set(struct step_window *window, struct step_span span)
{
    bool is_endless = span.last == NO_LAST_STEP;
    window->end_of_step_0 =
        is_endless ? UINT64_MAX : next_op_index() + (uint64_t)span.last * OPS_FOR_A_STEP;
    window->span = (struct step_span){0};
    window->opened_in = current_step();
    window->closed_from = NO_LAST_STEP;
    window->span = span;
}

static inline bool step_window_has(struct step_window *window, uint32_t step)
{
    struct step_span span = window->span;
    if (span.last == 0 || step < window->opened_in || step >= window->closed_from) {
        return false;
    }
    uint32_t number = span.first != 0 ? step_number(step) : step;
    if (number > span.last) {
        window->closed_from = step;
    }
    return span.first <= number && number <= span.last &&
           (step != 0 || next_op_index() <= window->end_of_step_0);
}

#endif

/* Writes the "step" and "series" records. */
#ifndef GUARD_LOG_STEPS_H
#define GUARD_LOG_STEPS_H

#include "common/base/support.h"

enum step_occasion {
    STEPS_IN_PASSING, /* what the budget allows; the rest waits */
    STEPS_IN_TROUBLE,
    STEPS_AT_END,
};

/* Whether an error has begun since the last write. It takes no lock. */
bool log_steps_is_urgent(void);

/* For one writer at a time. */
void log_steps(enum step_occasion occasion);

#endif

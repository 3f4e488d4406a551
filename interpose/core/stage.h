/* Whether the guard is at work in this process. */
#ifndef GUARD_STAGE_H
#define GUARD_STAGE_H

#include "common/base/options.h"

enum guard_stage {
    GUARD_IDLE,
    GUARD_RUNNING,
    GUARD_STOPPED
};

extern _Atomic enum guard_stage guard_stage;

/* False when calls should pass straight through: turned off, failed, forked or exiting. */
bool guard_is_enabled(void);
bool guard_is_running(void);

/* Whether it would be running, had it not given up. */
bool guard_has_failed(void);

#endif

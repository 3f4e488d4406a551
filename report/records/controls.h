/* Does what "guard ctl" asks, and answers it in the log. */
#ifndef GUARD_CONTROLS_H
#define GUARD_CONTROLS_H

#include "common/base/support.h"

/* Looks once, and does not flush. For one writer at a time. */
void controls_take(int rank, uint64_t started_us);

#endif

/* Writes the "bad_sends" records. For one writer at a time. */
#ifndef GUARD_LOG_BAD_SENDS_H
#define GUARD_LOG_BAD_SENDS_H

#include "common/base/support.h"

void log_bad_sends(void);

#endif

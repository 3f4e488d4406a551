/* The digests of the weights, by which the report compares replicas. */
#ifndef GUARD_LOG_WEIGHTS_H
#define GUARD_LOG_WEIGHTS_H

#include "common/base/support.h"

/* At the end the newest is added, which would otherwise be left out. */
void log_weights(bool is_ending);

#endif

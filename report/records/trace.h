/* Writes the ops that wait in the trace's queue. */
#ifndef GUARD_TRACE_H
#define GUARD_TRACE_H

#include "common/base/support.h"

/* For one thread, which asks often: whether it is time to write a batch. */
bool trace_is_due(void);

/* For one writer at a time, without the engine's lock. */
void trace_write(bool is_final);

#endif

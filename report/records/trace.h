/* The ops that wait to be written to the trace. It implements the tracing of
 * common/results/summary.h. */
#ifndef GUARD_TRACE_H
#define GUARD_TRACE_H

#include "common/base/support.h"

void trace_begin(void);

/* For one thread, which asks often: whether it is time to write a batch. */
bool trace_is_due(void);

/* For one writer at a time, without the reducers' lock. */
void trace_write(bool is_final);

#endif

/* Makes an op of a call. */
#ifndef GUARD_ISSUE_H
#define GUARD_ISSUE_H

#include "interpose/call/call.h"

/*
 * The thread's op, emptied and named after the call, whose event is then that work. NULL when the
 * call is not to become an op.
 */
struct op *issue_begin(struct call *call, void *stream_handle);
void issue_submit(struct call *call, enum counter counter);

/* As call_find_stream, but where a capture is being recorded it sets call->captured too. */
bool issue_find_stream(struct call *call, void *handle);

/* Counts an op of this thread's. It ends the job when that is due. */
struct stamp issue_stamp_here(void);

#endif

/* Takes an op through the reducers, and launches the scans that they ask for around it. */
#ifndef GUARD_ISSUE_H
#define GUARD_ISSUE_H

#include "common/results/coverage.h"
#include "interpose/call/call.h"
#include "interpose/callsite/place.h"

/* The thread's op, emptied and named after the call. NULL when the call is not to become an op. */
struct op *issue_begin(struct call *call, void *stream_handle);

/* Scans the inputs that cannot wait, and has the op checked and counted should the call succeed. */
void issue_submit(struct call *call, enum counter counter);

/* The parts of that, for work that is not issued by one call. None may be called with the lock. */
struct stamp issue_stamp_here(void);
struct stamp issue_stamp_at(struct place place);
void issue_stamp(struct op *op, struct stamp stamp);
const struct race *issue_check_order(const struct op *op);
void issue_count(const struct op *op, enum counter counter);

/* As call_find_stream, but where a capture is being recorded it sets call->captured too. */
bool issue_find_stream(struct call *call, void *handle);

/* Makes the thread's op that captured op, to be checked in each replay. */
void issue_to_capture(struct call *call);

/* No op so far has this index or a later one. */
uint64_t issue_next_index(void);

#endif

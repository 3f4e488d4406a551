/* Streams and the host, and what each of them has waited for. */
#ifndef GUARD_STREAMS_H
#define GUARD_STREAMS_H

#include "common/model/stream.h"

struct context *context_create(void *handle, uint64_t id, int device);
struct stream *stream_create(struct context *context, enum stream_kind kind, void *handle);
void stream_destroy(struct stream *stream);

/* Every stream there has been, by lane, and then those that share a lane. NULL past the last. */
struct stream *stream_in_lane(uint32_t lane);

/* Whether there has been more than one. It needs no lock. */
bool streams_are_several(void);

/* Gives the next op on the stream its moment. */
struct moment stream_advance(struct stream *stream);

/* A record or a wait, which is no op but obeys the same rules. The clock may be NULL. */
void stream_act(struct stream *stream, const struct clock *awaited);

/* The stream waits for a value in memory or an event of another process. */
void stream_wait_for_unseen(struct stream *stream);

/*
 * A host wait covers only work issued before it began, while other threads go on issuing. So that
 * work is noted first, and the host passes it once the wait has succeeded.
 */
void note_work_of_stream(struct stream *stream, struct clock *work);
void note_work_of_context(const struct context *context, struct clock *work);
void host_pass(const struct clock *work, enum ordering how);
enum ordering host_has_passed(struct moment moment);

/* Whether the host is taken to have passed it for want of knowing what a stream waited for. */
bool host_may_have_passed(struct moment moment);

/* How surely the stream's latest op comes after a moment. What the host has passed, it has too. */
static inline enum ordering stream_has_passed(const struct stream *stream, struct moment moment)
{
    return clock_has_passed(&stream->clock, moment) ? ORDERED : host_has_passed(moment);
}

#endif

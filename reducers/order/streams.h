/* Streams and the host, and what each of them has waited for. */
#ifndef GUARD_STREAMS_H
#define GUARD_STREAMS_H

#include "common/base/lock.h"
#include "common/containers/clock.h"
#include "common/model/op.h"

struct scanner;
struct scan;
struct kernel;

/* Contexts and streams are never freed, so pointers to them stay valid without the lock. */
struct context {
    void *handle;
    uint64_t id;
    int device;
    bool is_destroyed;                       /* its handle must not be used again */
    _Atomic(const struct context *) primary; /* of a green context, and otherwise NULL */
    _Atomic(struct scanner *) scanner;
    struct clock legacy_work;   /* what blocking streams wait for */
    struct clock blocking_work; /* what the legacy stream waits for */
};

struct stream {
    void *handle;
    struct context *context;
    struct stream_label label;
    uint32_t lane;
    struct clock clock;
    bool is_destroyed;
    bool has_waited;
    struct stream_label last_waited_for;

    /* Held while a call, its scans and its clock update go in as one step. */
    struct lock issue_lock;
    struct kernel *last_kernel;
    struct scan *oldest_scan;
    struct scan *newest_scan;
};

/* A green context has streams of its own, in the address space of its primary context. */
static inline const struct context *context_root(const struct context *context)
{
    const struct context *primary = context->primary;
    return primary != NULL ? primary : context;
}

/* What waits for a primary context, or makes it wait, takes in its green ones. */
static inline bool context_covers(const struct context *context, const struct context *other)
{
    return other == context || other->primary == context;
}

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

static inline struct op_label label_of(const struct op *op)
{
    return (struct op_label){op->name, op->site, op->scope, op->stream->label, op->step};
}

#endif

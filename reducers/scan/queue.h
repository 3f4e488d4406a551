/* Scans in flight: from a reducer's request to the result in its version. */
#ifndef GUARD_SCAN_QUEUE_H
#define GUARD_SCAN_QUEUE_H

#include "reducers/order/streams.h"
#include "reducers/scan/sweep.h"
#include "reducers/values/scan_plan.h"

struct scan {
    struct scan *next_on_stream;
    struct scan *next_to_launch;
    struct scanner *scanner;
    const struct stream *stream;
    struct scan_ticket ticket;
    struct version *version; /* it has this, or else is a sweep */
    struct sweep *sweep;
    uint64_t tick;  /* of the op ahead of it on its stream */
    uint64_t place; /* where it is posted for a replay */
    bool is_posted;
    _Atomic bool has_failed;
};

/* With the lock: gives each request a slot, or skips and counts it, and empties the list. */
void scan_queue_add(struct stream *stream, struct scan_list *requests);

/* With the lock: the same for a sweep. */
void scan_queue_add_sweep(struct stream *stream, const struct sweep_plan *plan);

/* With the lock: awaits the results of a sweep that is launched in some other way. */
struct scan *scan_queue_follow_sweep(struct stream *stream, struct sweep *sweep);

/* With the lock: what has been added since the last call, or NULL. The caller must launch it. */
struct scan *scan_queue_take_unlaunched(void);

/* With the lock: counts a request that will get no scan, and releases it. */
void scan_skip(struct version *version);

/* Without the lock, since a launch may block. One kernel scans as many views as fit a batch. */
void scan_queue_launch(struct scan *chain);

/*
 * With the lock: the same for scans that the next graph launched on the stream is to run. The
 * caller calls pending_ops_advance afterwards, for those that were skipped. Once they have
 * landed, the stream's op with that tick is over.
 */
void scan_queue_post(struct stream *stream, struct scan_list *requests, uint64_t place,
                     uint64_t tick);

/* With the lock: gives up on the scans that were posted for the stream's last launch. */
void scan_queue_cancel(const struct stream *stream, uint64_t first_place);

/* Without the lock: waits until other threads have launched what they had added. */
void scan_queue_settle(void);

/* With the lock: delivers the results that have landed. Returns whether any scan is still out. */
bool scan_queue_drain(void);

/* With the lock: the tick of the last op that can have started, since no scan is out before it. */
uint64_t scan_queue_horizon(const struct stream *stream);

/* With the lock: gives up on the scans of a context that is gone. */
void scan_queue_abandon(const struct context *context);

#endif

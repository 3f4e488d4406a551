/*
 * Scans that are not launched right behind their op, but ahead of later work.
 *
 * Where all streams share one hardware queue, a launch that waits for its stream holds up every
 * other stream. A scan behind a collective would undo its overlap, and one behind a kernel that
 * spins might keep it spinning for ever. Ahead of a kernel that has to wait for the same op, the
 * scan holds up nothing more than the job does itself.
 */
#ifndef GUARD_SCAN_HELD_H
#define GUARD_SCAN_HELD_H

#include "reducers/order/streams.h"
#include "reducers/values/scan_plan.h"

/* These two need no lock. The others need the engine's. */
bool streams_share_one_queue(void);
bool scans_are_held(void);

/* Empties the list. What it asks for is in memory once the stream's latest op has ended. */
void held_scans_add(const struct stream *stream, struct scan_list *requests);

/* A copy may wait in a queue of its own, where it holds up no kernel. */
static inline bool op_holds_up_kernels(const struct op *op)
{
    return op->runs_kernels || !streams_share_one_queue();
}

/* Takes those that can go ahead of the op. Of the rest, it skips those that the op may spoil. */
void held_scans_settle_before(const struct op *op, struct scan_list *requests);

/* Takes those that nothing in the queue can delay. Returns their one context, or NULL. */
struct context *held_scans_take_unhindered(struct scan_list *requests);

/* Gives up on, and counts, the scans of memory that is about to be freed. */
void held_scans_drop_in(struct range range);

#endif

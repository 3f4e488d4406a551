/* One launch of a sweep, from its slots to its results. */
#ifndef GUARD_SCAN_SWEEP_H
#define GUARD_SCAN_SWEEP_H

#include "reducers/scan/scanner.h"
#include "reducers/values/sweep_plan.h"

struct sweep;

/*
 * With the lock: takes the plan's gates, and as many of its tensors from `*next` on as fit a
 * launch. If the slots do not suffice, it counts those as skipped and returns NULL.
 */
struct sweep *sweep_create(struct scanner *scanner, const struct sweep_plan *plan, size_t *next);

/*
 * With the lock, for one that was made from a forecast: tells it what the tensor is. False if it
 * does not scan that one.
 */
bool sweep_identify(struct sweep *sweep, const struct swept_tensor *tensor);

/* That of its first tensor, which is always scanned. */
struct scan_ticket sweep_ticket(const struct sweep *sweep);

/* Without the lock. */
bool sweep_launch(const struct sweep *sweep, void *stream_handle);

/* With the lock: whether every result that is to come is there. */
bool sweep_has_landed(const struct sweep *sweep);

/* With the lock: delivers the results that are there, and frees it. */
void sweep_finish(struct sweep *sweep);

#endif

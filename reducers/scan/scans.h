/* Queues the scans around an op, or holds them back where a launch could do harm. */
#ifndef GUARD_SCANS_H
#define GUARD_SCANS_H

#include "common/model/stream.h"

/* Before the op is issued. Inputs that can wait are left to scans_behind. */
void scans_ahead_of(const struct op *op, bool with_inputs);
void scans_behind(const struct op *op, bool with_inputs);

/* For a thread that must never block on a full launch queue. */
void scans_hold_behind(const struct op *op);

#endif

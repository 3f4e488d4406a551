/* Launches the scans around an op, or holds them back where a launch could do harm. */
#ifndef GUARD_SCANS_H
#define GUARD_SCANS_H

#include "common/model/op.h"

/* Without the lock, before the op is issued. Inputs that can wait are left to scans_behind. */
void scans_ahead_of(const struct op *op, bool with_inputs);

/* With the lock, which it releases. */
void scans_behind_and_unlock(const struct op *op, bool with_inputs);

/* Without the lock. The second makes no CUDA call, and so cannot block on a full queue. */
void scans_behind(const struct op *op);
void scans_hold_behind(const struct op *op);

/* Without the lock, once the job's own wait has ended: runs the held scans that can start now. */
void scans_catch_up(void);

/* Before each call of the job's, which may overwrite or free what another thread catches up on. */
void scans_await_catch_up(void);

#endif

/*
 * GUARD_ON_ERROR: when an abort may land. It is put off while it could cut a checkpoint short, but
 * only for so long. Raising is the companion's work.
 */
#ifndef GUARD_ON_ERROR_H
#define GUARD_ON_ERROR_H

#include "common/base/support.h"

void on_error_begin(void);

/* The companion has started, and so something can be raised. */
void on_error_note_companion(void);

/* While a rank may be saving, the companion picks the moment: just before an optimizer's step. */
void on_error_leave_to_steps(bool are_checked);

/* An error is in the log. Calls must not overlap. */
void on_error_note(void);

bool abort_is_due(void);

/* Whether one is due, and may land now. */
bool abort_may_land(void);

/* For an abort that is certain: waits for the files that other threads are writing. */
void abort_await_files(void);

#endif

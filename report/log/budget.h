/*
 * What a healthy process may ask of the file system under its log, which thousands of ranks may
 * share. For one writer at a time, but for budget_has_spare_open.
 */
#ifndef GUARD_BUDGET_H
#define GUARD_BUDGET_H

#include "common/base/support.h"

void budget_begin(void);

/* Bytes, with the price of shedding the passing records set aside. Negative after a burst. */
int64_t budget_left(void);

/* The same for a log that is about to end, and will not be shed again. */
int64_t budget_left_at_end(void);

/* Cancels the debt, after writes that a healthy job does not make: errors and traces. */
void budget_forgive(void);

/* Whether the log may be opened ahead of its time. */
bool budget_has_spare_open(void);

#endif

/*
 * Shares SIGSEGV and SIGTRAP with the job. The kernel calls the guard's handler, while the job
 * installs, reads back and is called through handlers that are kept here.
 */
#ifndef GUARD_HOST_SIGNALS_H
#define GUARD_HOST_SIGNALS_H

#include <pthread.h>
#include <signal.h>

#include "common/base/support.h"

typedef void (*signal_handler)(int number, siginfo_t *information, void *context);

/* From now on no thread blocks the two signals: a fault would kill one that did. */
void signals_keep_unblocked(void);

/* Puts the handler in front, also of one that was installed without the guard's knowledge. */
void signals_take(signal_handler handler);

/* Whether this is a child of the process that took them. */
bool signals_are_inherited(void);
void signals_give_back_in_child(void);

/* Does what the kernel would have done with the signal. */
void signals_pass_on(int number, siginfo_t *information, void *context);

#endif

/* When the log is brought up to date, and the record that tells of the process at that moment. */
#ifndef GUARD_PULSE_H
#define GUARD_PULSE_H

#include "common/base/support.h"

enum {
    /* No process that runs leaves its log alone for longer. */
    LONGEST_PULSE_GAP_MILLISECONDS = 5000
};

enum pulse_reason {
    PULSE_NOT_DUE,
    PULSE_ROUTINE,
    PULSE_PAUSE,   /* the job issues no work */
    PULSE_PARTING, /* it has been told to stop, or is about to go without its exit handlers */
    PULSE_ERROR,
    PULSE_EXIT,
};

/* For one thread, which asks often. */
enum pulse_reason pulse_reason_now(void);

/* Writes the rounds and the pulse, and does not flush. For one writer at a time. */
void pulse_write(enum pulse_reason reason);

/* Has that thread write at once, and waits a moment for it. Safe in a signal handler. */
void pulse_await(void);

/* Ends that wait, if a pulse for it has been written. To be called after the flush. */
void pulse_end_wait(void);

#endif

/*
 * Sees the signals with which a job is told to stop, so that a cancelled rank is not taken for one
 * that was killed. The kernel calls a stand-in, while the job sets and reads back its own handlers.
 * SIGABRT is seen in the same way, but is no order to stop.
 * All but stop_signals_watch and stop_signals_free_stuck are safe in a signal handler.
 */
#ifndef GUARD_STOP_SIGNALS_H
#define GUARD_STOP_SIGNALS_H

#include <signal.h>

#include "common/base/support.h"

/* The functions run in a handler, for a signal that then ends the process. They must return. */
void stop_signals_watch(void (*say_last_words)(int number), void (*note_abort)(void));

struct stop_signal {
    int number; /* 0: none has come */
    int64_t time_ms;
};

/* The latest, unless SIGTERM came before it. */
struct stop_signal stop_signal_last(void);

/* For the functions that set a handler: what to give the kernel, and how to undo that. */
struct handler_swap {
    sighandler_t for_kernel;
    sighandler_t former;
};

struct handler_swap stop_signal_swap(int number, sighandler_t wanted);
sighandler_t stop_signal_as_job_set_it(sighandler_t installed, struct handler_swap swap);

/* Before another thread leaves: if such a signal is ending the process, this does not return. */
void stop_signals_yield(void);

/* A thread that hangs in the kernel runs no handler. A thread of the guard's calls this often. */
void stop_signals_free_stuck(void);

#endif

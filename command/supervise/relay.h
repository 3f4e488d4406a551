/*
 * Passes on to the job the signals that only "guard run" got.
 *
 * Nothing in a signal says whether it went to one process, or to a whole group, tree or cgroup with
 * the job in it. So a third process stands beside the two. What reaches that one too has reached
 * the job.
 */
#ifndef GUARD_RELAY_H
#define GUARD_RELAY_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    /* How long a sender may take to go through a job's processes one by one. */
    SWEEP_MILLISECONDS = 100
};

struct relay {
    pid_t pid;
    pid_t job;
    int pipe;
};

/* Every signal must be blocked. `command` is the end of this process's own arguments. */
struct relay relay_start(pid_t job, char **command);

/* `earliest` is the last time, in monotonic milliseconds, at which it was not yet pending. */
void relay_pass_on(const struct relay *relay, const siginfo_t *signal, int64_t earliest);

/* Before the job is reaped, after which its pid may be another's. */
void relay_end(const struct relay *relay);

static inline bool is_stop_signal(int number)
{
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

#endif

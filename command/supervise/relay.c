#include "command/supervise/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/system/system.h"

#define TITLE "signal-relay"

struct errand {
    siginfo_t signal;
    int64_t earliest; /* when guard may have been sent it */
    int64_t time;
};

struct witness {
    int signals;
    pid_t guard;
    int64_t seen_at[NSIG];
    int unmatched[NSIG]; /* the sightings that no errand has answered to yet */
};

static void deliver(pid_t job, const siginfo_t *signal)
{
    if (signal->si_code == SI_QUEUE) {
        sigqueue(job, signal->si_signo, signal->si_value);
    } else {
        kill(job, signal->si_signo);
    }
}

/* Whoever picks processes by name, as pkill does, must take this one only with the job. */
static void take_name_of(char **command)
{
    char *own_arguments = program_invocation_name;
    size_t size = (size_t)(command[0] - own_arguments) - 1;
    snprintf(own_arguments, size + 1, "%-*s", (int)size, TITLE);
    prctl(PR_SET_NAME, TITLE);
}

static void note_signals(struct witness *witness)
{
    struct signalfd_siginfo signal;
    while (read(witness->signals, &signal, sizeof(signal)) == sizeof(signal)) {
        if ((pid_t)signal.ssi_pid != witness->guard) {
            witness->unmatched[signal.ssi_signo]++;
            witness->seen_at[signal.ssi_signo] = milliseconds_on(CLOCK_MONOTONIC);
        }
    }
}

/* A sighting waits however late guard is. It lapses once guard is known not to have got the signal.
 */
static bool take_sighting(struct witness *witness, const struct errand *errand)
{
    int number = errand->signal.si_signo;
    if (witness->seen_at[number] < errand->earliest - SWEEP_MILLISECONDS) {
        witness->unmatched[number] = 0;
    }
    bool is_there = witness->unmatched[number] > 0;
    witness->unmatched[number] -= is_there;
    return is_there;
}

static bool has_reached_job(struct witness *witness, const struct errand *errand, pid_t job)
{
    struct pollfd source = {witness->signals, POLLIN, 0};
    int64_t left = 0;
    do {
        poll(&source, 1, (int)left);
        note_signals(witness);
        left = errand->time + SWEEP_MILLISECONDS - milliseconds_on(CLOCK_MONOTONIC);
    } while (left > 0);
    int number = errand->signal.si_signo;
    /* SIGCONT wipes out a stop that is still pending. */
    bool is_undone = is_stop_signal(number) && witness->seen_at[SIGCONT] >= errand->time;
    bool was_seen = take_sighting(witness, errand);
    return (was_seen || is_undone) && getpgid(job) == getpgrp();
}

static void serve(int errands, pid_t job)
{
    sigset_t all;
    sigfillset(&all);
    struct witness witness = {.signals = signalfd(-1, &all, SFD_NONBLOCK), .guard = getppid()};
    struct pollfd sources[] = {{errands, POLLIN, 0}, {witness.signals, POLLIN, 0}};
    for (;;) {
        poll(sources, COUNT_OF(sources), -1);
        note_signals(&witness);
        if (sources[0].revents == 0) {
            continue;
        }
        struct errand errand;
        if (read(errands, &errand, sizeof(errand)) != sizeof(errand)) {
            return;
        }
        if (!has_reached_job(&witness, &errand, job)) {
            deliver(job, &errand.signal);
        }
    }
}

struct relay relay_start(pid_t job, char **command)
{
    int ends[2] = {-1, -1};
    pid_t pid = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        close(ends[1]);
        take_name_of(command);
        serve(ends[0], job);
        _exit(0);
    }
    close(ends[0]);
    return (struct relay){.pid = pid, .job = job, .pipe = ends[1]};
}

/* SIGSTOP may have gone to the whole group, and SIGCONT to this process alone. */
static void wake(const struct relay *relay)
{
    siginfo_t change = {0};
    if (waitid(P_PID, (id_t)relay->pid, &change, WSTOPPED | WNOHANG) == 0 && change.si_pid != 0) {
        kill(relay->pid, SIGCONT);
    }
}

void relay_pass_on(const struct relay *relay, const siginfo_t *signal, int64_t earliest)
{
    struct errand errand = {*signal, earliest, milliseconds_on(CLOCK_MONOTONIC)};
    wake(relay);
    if (write(relay->pipe, &errand, sizeof(errand)) != sizeof(errand)) {
        deliver(relay->job, signal);
    }
}

void relay_end(const struct relay *relay)
{
    close(relay->pipe);
    if (relay->pid > 0) {
        kill(relay->pid, SIGKILL);
        waitpid(relay->pid, NULL, 0);
    }
}

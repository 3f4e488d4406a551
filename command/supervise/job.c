#include "command/supervise/job.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command/supervise/relay.h"
#include "common/base/message.h"
#include "common/system/system.h"

/* As shells have them. */
enum {
    STATUS_NOT_RUNNABLE = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_SIGNAL_BASE = 128
};

static int complain(const char *program)
{
    int error = errno;
    message("cannot run %s: %s", program, strerror(error));
    return error == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_RUNNABLE;
}

int job_become(char **command)
{
    execvp(command[0], command);
    return complain(command[0]);
}

/* The command runs only once a byte comes through the gate. */
static pid_t start_job(char **command, const sigset_t *inherited_mask, const int gate[2])
{
    pid_t guard = getpid();
    /* Ignored, as some launchers leave it, SIGCHLD would take the child's status with it. */
    sighandler_t inherited = signal(SIGCHLD, SIG_DFL);
    pid_t job = fork();
    if (job == 0) {
        /* SIGKILL cannot be passed on. */
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != guard) {
            raise(SIGKILL);
        }
        char byte = 0;
        if (read(gate[0], &byte, sizeof(byte)) != sizeof(byte)) {
            _exit(complain(command[0]));
        }
        signal(SIGCHLD, inherited);
        sigprocmask(SIG_SETMASK, inherited_mask, NULL);
        _exit(job_become(command));
    }
    return job;
}

/* Lets a blocked signal do to this process what it does by default. */
static void suffer(int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    sigprocmask(SIG_BLOCK, &only, NULL);
}

static bool has_changed(pid_t job, int change)
{
    siginfo_t found = {0};
    return waitid(P_PID, (id_t)job, &found, change | WNOHANG | WNOWAIT) == 0 && found.si_pid != 0;
}

static bool is_from_outside(const siginfo_t *signal, pid_t job)
{
    bool is_sent = signal->si_code <= SI_USER;
    return is_sent ? signal->si_pid != job && signal->si_pid != getpid()
                   : signal->si_signo != SIGCHLD;
}

static bool has_pending_signal(void)
{
    sigset_t pending;
    sigemptyset(&pending);
    sigpending(&pending);
    for (int number = 1; number < NSIG; number++) {
        if (sigismember(&pending, number) == 1) {
            return true;
        }
    }
    return false;
}

/*
 * A shell sees a job stop only if this process does. But one who stops the job by its own pid will
 * also continue it that way, so this process follows only a stop that it was sent itself.
 */
static void follow(const struct relay *relay)
{
    const struct timespec no_wait = {0};
    const struct timespec look_gap = {.tv_nsec = SWEEP_MILLISECONDS * NANOSECONDS_PER_MILLISECOND};
    sigset_t all;
    sigfillset(&all);
    int wanted_stop = 0;
    int64_t last_idle = 0;
    while (!has_changed(relay->job, WEXITED)) {
        bool is_due = wanted_stop != 0 && has_changed(relay->job, WSTOPPED);
        int64_t now = milliseconds_on(CLOCK_MONOTONIC);
        last_idle = has_pending_signal() ? last_idle : now;
        siginfo_t signal;
        int number = sigtimedwait(&all, &signal, is_due ? &no_wait : &look_gap);
        if (number > 0 && is_from_outside(&signal, relay->job)) {
            relay_pass_on(relay, &signal, last_idle);
        }
        if (number < 0 && is_due) {
            suffer(wanted_stop);
            wanted_stop = 0;
        } else if (is_stop_signal(number) || number == SIGCONT) {
            wanted_stop = number != SIGCONT ? number : 0;
        }
    }
}

/* What was meant for the job is dropped. A new request to end may cut a long merge short. */
static void allow_interruption(void)
{
    static const int REQUESTS[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    sigset_t requests;
    sigemptyset(&requests);
    for (size_t i = 0; i < COUNT_OF(REQUESTS); i++) {
        sighandler_t inherited = signal(REQUESTS[i], SIG_IGN);
        signal(REQUESTS[i], inherited);
        sigaddset(&requests, REQUESTS[i]);
    }
    sigprocmask(SIG_UNBLOCK, &requests, NULL);
}

int job_supervise(char **command)
{
    sigset_t all;
    sigset_t inherited_mask;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &inherited_mask);
    int gate[2];
    pid_t job = pipe2(gate, O_CLOEXEC) == 0 ? start_job(command, &inherited_mask, gate) : -1;
    if (job < 0) {
        return W_EXITCODE(complain(command[0]), 0);
    }
    struct relay relay = relay_start(job, command);
    write_quietly(gate[1], "", 1);
    close(gate[0]);
    close(gate[1]);
    follow(&relay);
    relay_end(&relay);
    int status = 0;
    waitpid(job, &status, 0);
    allow_interruption();
    return status;
}

int job_end_like(int wait_status)
{
    if (!WIFSIGNALED(wait_status)) {
        return WEXITSTATUS(wait_status);
    }
    /* A shell goes on with its script unless the command itself died of Ctrl-C. */
    if (WTERMSIG(wait_status) == SIGINT) {
        suffer(SIGINT);
    }
    return STATUS_SIGNAL_BASE + WTERMSIG(wait_status);
}

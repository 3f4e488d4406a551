#include "common/signals/stop_signals.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/loader/libc.h"
#include "common/system/system.h"

enum {
    INIT_PID = 1,
    STATUS_SIZE = 4096,
    STUCK_LOOK_MILLISECONDS = 500
};

/* Those that launchers and schedulers send, which leave no core dump, and that of abort. */
static const int WATCHED[] = {SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2, SIGABRT};

static void (*last_words)(int number);
static void (*before_abort)(void);
static _Atomic pid_t owner; /* 0 until the watch begins */
static _Atomic sighandler_t job_handlers[NSIG];
static _Atomic int last_number;
static _Atomic int64_t last_time;
static atomic_bool is_dying;

static bool is_watched(int number)
{
    for (size_t i = 0; i < COUNT_OF(WATCHED); i++) {
        if (WATCHED[i] == number) {
            return true;
        }
    }
    return false;
}

static void note(int number)
{
    if (last_number != SIGTERM) {
        last_time = milliseconds_on(CLOCK_REALTIME);
        last_number = number;
    }
}

struct stop_signal stop_signal_last(void)
{
    int number = last_number;
    return (struct stop_signal){number, last_time};
}

/* By the arguments of tgkill, still in their registers. Only SA_SIGINFO would name the sender. */
static bool is_raised_by_this_thread(int number, const ucontext_t *context)
{
    const greg_t *registers = context->uc_mcontext.gregs;
    return registers[REG_RDI] == getpid() && registers[REG_RSI] == syscall(SYS_gettid) &&
           registers[REG_RDX] == number;
}

static void tell_of_abort(void)
{
    int job_errno = errno;
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    before_abort();
    pthread_setcancelstate(cancel_state, &cancel_state);
    errno = job_errno;
}

/* On x86-64 every handler is given all three, so the job's flags can stay as they are. */
static void relay(int number, siginfo_t *information, void *context)
{
    struct sigaction job = {.sa_handler = job_handlers[number]};
    if (owner == getpid() && number != SIGABRT) {
        note(number);
    } else if (owner == getpid() && is_raised_by_this_thread(number, context)) {
        tell_of_abort(); /* once the handler returns, abort ends the process unseen */
    }
    job.sa_sigaction(number, information, context);
}

static sighandler_t relay_as_handler(void)
{
    return (struct sigaction){.sa_sigaction = relay}.sa_handler;
}

static void block_all(sigset_t *previous)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, previous);
}

static void change_mask(int how, int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    pthread_sigmask(how, &only, NULL);
}

static void wait_for_death(void)
{
    block_all(NULL);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    for (;;) {
        pause();
    }
}

/* Stands in for the default. The process dies of the same signal, a moment later. */
static void end_by(int number)
{
    block_all(NULL);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    if (owner == getpid()) {
        if (atomic_exchange(&is_dying, true)) {
            wait_for_death();
        }
        note(number);
        last_words(number);
    }
    /* Another thread may set a handler in between, which comes too late. */
    for (;;) {
        LIBC(sigaction)(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        change_mask(SIG_UNBLOCK, number);
        raise(number);
    }
}

/* The signal arrives again as this returns, so a core dump shows the job's own stack. */
static void end_by_abort(int number, siginfo_t *information, void *context)
{
    (void)information;
    block_all(NULL);
    if (owner == getpid()) {
        if (atomic_exchange(&is_dying, true)) {
            wait_for_death();
        }
        tell_of_abort();
    }
    LIBC(sigaction)(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    sigdelset(&((ucontext_t *)context)->uc_sigmask, number);
    raise(number);
}

static sighandler_t end_by_abort_as_handler(void)
{
    return (struct sigaction){.sa_sigaction = end_by_abort}.sa_handler;
}

static bool stands_for_default(sighandler_t handler)
{
    return handler == end_by || handler == end_by_abort_as_handler();
}

struct handler_swap stop_signal_swap(int number, sighandler_t wanted)
{
    struct handler_swap swap = {.for_kernel = wanted};
    if (!is_watched(number)) {
        return swap;
    }
    swap.former = job_handlers[number];
    bool is_own = stands_for_default(wanted) || wanted == relay_as_handler();
    if (owner == 0 || owner != getpid() || is_own || wanted == SIG_IGN || wanted == SIG_ERR) {
        return swap;
    }
    if (wanted != SIG_DFL) {
        job_handlers[number] = wanted;
        swap.for_kernel = relay_as_handler();
    } else if (owner != INIT_PID) { /* a container's first process ignores them by default */
        swap.for_kernel = number == SIGABRT ? end_by_abort_as_handler() : end_by;
    }
    return swap;
}

sighandler_t stop_signal_as_job_set_it(sighandler_t installed, struct handler_swap swap)
{
    if (stands_for_default(installed)) {
        return SIG_DFL;
    }
    return installed == relay_as_handler() ? swap.former : installed;
}

static void give_back_in_child(void)
{
    for (size_t i = 0; i < COUNT_OF(WATCHED); i++) {
        struct sigaction action;
        LIBC(sigaction)(WATCHED[i], NULL, &action);
        struct handler_swap swap = {.former = job_handlers[WATCHED[i]]};
        sighandler_t own = stop_signal_as_job_set_it(action.sa_handler, swap);
        if (own != action.sa_handler) {
            action.sa_handler = own;
            LIBC(sigaction)(WATCHED[i], &action, NULL);
        }
    }
}

static void stand_in_for(int number)
{
    struct sigaction action;
    struct sigaction replaced;
    LIBC(sigaction)(number, NULL, &action);
    sighandler_t found = action.sa_handler;
    action.sa_handler = stop_signal_swap(number, found).for_kernel;
    if (action.sa_handler != found && LIBC(sigaction)(number, &action, &replaced) == 0 &&
        replaced.sa_handler != found) {
        LIBC(sigaction)(number, &replaced, NULL); /* another thread has just set that */
    }
}

void stop_signals_watch(void (*say_last_words)(int number), void (*note_abort)(void))
{
    before_abort = note_abort;
    last_words = say_last_words;
    owner = getpid();
    pthread_atfork(NULL, NULL, give_back_in_child);
    for (size_t i = 0; i < COUNT_OF(WATCHED); i++) {
        stand_in_for(WATCHED[i]);
    }
}

void stop_signals_yield(void)
{
    if (owner != getpid()) {
        return;
    }
    /* A change of mask makes this thread take a signal that no other has got round to yet. */
    sigset_t previous;
    block_all(&previous);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (is_dying) {
        wait_for_death();
    }
}

static bool does_main_thread_block(int number)
{
    static const char FIELD[] = "\nSigBlk:";
    char status[STATUS_SIZE];
    read_small_file("/proc/self/status", status, sizeof(status));
    const char *field = strstr(status, FIELD);
    return field == NULL || strtoull(field + strlen(FIELD), NULL, HEXADECIMAL) >> (number - 1) & 1;
}

/* The kernel offers a signal to the main thread. The default would have ended it there too. */
void stop_signals_free_stuck(void)
{
    static int64_t next;
    int64_t now = milliseconds_on(CLOCK_MONOTONIC);
    sigset_t pending;
    if (now < next || owner == 0 || sigpending(&pending) != 0) {
        return;
    }
    next = now + STUCK_LOOK_MILLISECONDS;
    for (size_t i = 0; i < COUNT_OF(WATCHED); i++) {
        struct sigaction action;
        if (sigismember(&pending, WATCHED[i]) && LIBC(sigaction)(WATCHED[i], NULL, &action) == 0 &&
            action.sa_handler == end_by && !does_main_thread_block(WATCHED[i])) {
            change_mask(SIG_UNBLOCK, WATCHED[i]);
            change_mask(SIG_BLOCK, WATCHED[i]);
        }
    }
}

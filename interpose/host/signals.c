#include "interpose/host/signals.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/loader/libc.h"
#include "common/signals/signal_safe.h"
#include "common/signals/stop_signals.h"

static const int SHARED_SIGNALS[] = {SIGSEGV, SIGTRAP};

static atomic_bool keeps_unblocked;
static _Atomic pid_t owner; /* 0 until the signals are taken */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static signal_handler own_handler;
static struct sigaction job_actions[COUNT_OF(SHARED_SIGNALS)];

static uint64_t word_of(const sigset_t *set)
{
    uint64_t word = 0;
    memcpy(&word, set, sizeof(word));
    return word;
}

static uint64_t bit_of(int number)
{
    return UINT64_C(1) << (number - 1);
}

static struct sigaction *job_action(int number)
{
    return &job_actions[number == SHARED_SIGNALS[0] ? 0 : 1];
}

static void remove_shared(sigset_t *set)
{
    for (size_t i = 0; i < COUNT_OF(SHARED_SIGNALS); i++) {
        sigdelset(set, SHARED_SIGNALS[i]);
    }
}

/* On the stack that the job's handler asks for. It may fault itself, on a protected heap page. */
static void install_own_handler(int number)
{
    struct sigaction action = {
        .sa_sigaction = own_handler,
        .sa_flags =
            SA_SIGINFO | SA_NODEFER | (job_action(number)->sa_flags & (SA_ONSTACK | SA_RESTART)),
    };
    sigfillset(&action.sa_mask);
    remove_shared(&action.sa_mask);
    LIBC(sigaction)(number, &action, NULL);
}

void signals_keep_unblocked(void)
{
    keeps_unblocked = true;
}

void signals_take(signal_handler handler)
{
    uint64_t mask = signal_safe_lock(&lock);
    own_handler = handler;
    owner = getpid();
    for (size_t i = 0; i < COUNT_OF(SHARED_SIGNALS); i++) {
        struct sigaction current;
        LIBC(sigaction)(SHARED_SIGNALS[i], NULL, &current);
        if (current.sa_sigaction != handler) {
            job_actions[i] = current;
            install_own_handler(SHARED_SIGNALS[i]);
        }
    }
    signal_safe_unlock(&lock, mask);
}

bool signals_are_inherited(void)
{
    return owner != 0 && owner != getpid();
}

void signals_give_back_in_child(void)
{
    for (size_t i = 0; owner != 0 && i < COUNT_OF(SHARED_SIGNALS); i++) {
        struct sigaction current;
        LIBC(sigaction)(SHARED_SIGNALS[i], NULL, &current);
        if (current.sa_sigaction == own_handler) {
            LIBC(sigaction)(SHARED_SIGNALS[i], &job_actions[i], NULL);
        }
    }
    keeps_unblocked = false;
}

/* A child may have inherited the lock held, and after vfork it must change nothing. */
static struct sigaction action_to_deliver(int number)
{
    if (signals_are_inherited()) {
        return *job_action(number);
    }
    uint64_t mask = signal_safe_lock(&lock);
    struct sigaction action = *job_action(number);
    if (action.sa_flags & SA_RESETHAND) {
        job_action(number)->sa_handler = SIG_DFL;
    }
    signal_safe_unlock(&lock, mask);
    return action;
}

/* The signal arrives as the handler returns, so a core dump shows the job's own registers. */
static void die_of(int number, siginfo_t *information)
{
    swap_mask(UINT64_MAX);
    LIBC(sigaction)(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    if (syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), number, information) != 0) {
        raise(number);
    }
}

void signals_pass_on(int number, siginfo_t *information, void *context)
{
    struct sigaction action = action_to_deliver(number);
    bool is_from_processor = information->si_code > 0;
    if (action.sa_handler == SIG_IGN && !is_from_processor) {
        return;
    }
    if (action.sa_handler == SIG_IGN || action.sa_handler == SIG_DFL) {
        die_of(number, information);
        return;
    }
    remove_shared(&action.sa_mask);
    uint64_t mask = word_of(&((ucontext_t *)context)->uc_sigmask) | word_of(&action.sa_mask);
    swap_mask(action.sa_flags & SA_NODEFER ? mask : mask | bit_of(number));
    if (action.sa_flags & SA_SIGINFO) {
        action.sa_sigaction(number, information, context);
    } else {
        action.sa_handler(number);
    }
}

static bool is_taken(int number)
{
    return owner != 0 && (number == SIGSEGV || number == SIGTRAP) && !signals_are_inherited();
}

static struct sigaction swap_job_action(int number, const struct sigaction *action)
{
    uint64_t mask = signal_safe_lock(&lock);
    struct sigaction previous = *job_action(number);
    if (action != NULL) {
        *job_action(number) = *action;
        install_own_handler(number);
    }
    signal_safe_unlock(&lock, mask);
    return previous;
}

static int set_unshared_action(int number, const struct sigaction *action,
                               struct sigaction *previous)
{
    struct sigaction disguised;
    struct handler_swap swap =
        stop_signal_swap(number, action != NULL ? action->sa_handler : SIG_ERR);
    if (action != NULL) {
        disguised = *action;
        disguised.sa_handler = swap.for_kernel;
    }
    int result = LIBC(sigaction)(number, action != NULL ? &disguised : NULL, previous);
    if (result == 0 && previous != NULL) {
        previous->sa_handler = stop_signal_as_job_set_it(previous->sa_handler, swap);
    }
    return result;
}

/*
 * The exports. Looking at the disposition now and then would not do: a handler that was installed
 * while a page is protected would take the guard's fault for a crash.
 */
EXPORTED int sigaction(int number, const struct sigaction *action, struct sigaction *previous)
{
    struct sigaction copy;
    if (keeps_unblocked && action != NULL) {
        copy = *action;
        action = &copy;
        if (number != SIGSEGV && number != SIGTRAP) {
            remove_shared(&copy.sa_mask);
        }
    }
    if (!is_taken(number)) {
        return set_unshared_action(number, action, previous);
    }
    struct sigaction replaced = swap_job_action(number, action);
    if (previous != NULL) {
        *previous = replaced;
    }
    return 0;
}

static sighandler_t set_handler(__typeof__(signal) *real, int number, sighandler_t handler,
                                int flags)
{
    if (!is_taken(number) || handler == SIG_ERR) {
        struct handler_swap swap = stop_signal_swap(number, handler);
        sighandler_t replaced = real(number, swap.for_kernel);
        return stop_signal_as_job_set_it(replaced, swap);
    }
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
    return swap_job_action(number, &action).sa_handler;
}

EXPORTED sighandler_t signal(int number, sighandler_t handler)
{
    return set_handler(LIBC(signal), number, handler, SA_RESTART);
}

/* What "signal" means in strict ISO C. */
EXPORTED sighandler_t __sysv_signal(int number, sighandler_t handler)
{
    return set_handler(LIBC(__sysv_signal), number, handler, (int)(SA_RESETHAND | SA_NODEFER));
}

static int set_mask(__typeof__(sigprocmask) *real, int how, const sigset_t *set, sigset_t *previous)
{
    sigset_t copy;
    if (keeps_unblocked && set != NULL && how != SIG_UNBLOCK) {
        copy = *set;
        set = &copy;
        remove_shared(&copy);
    }
    return real(how, set, previous);
}

EXPORTED int sigprocmask(int how, const sigset_t *set, sigset_t *previous)
{
    return set_mask(LIBC(sigprocmask), how, set, previous);
}

EXPORTED int pthread_sigmask(int how, const sigset_t *set, sigset_t *previous)
{
    return set_mask(LIBC(pthread_sigmask), how, set, previous);
}

/* Jobs that are told to stop, or that turn into another program. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/guard.h"
#include "tests/scenarios/world.h"

#define SHELL "/bin/sh"
#define SCRIPT "exit $((4 + ${EXTRA:-0}))"

enum {
    SAVE_SECONDS = 7,
    STEP_MICROSECONDS = 2000,
    FAILURE = 3
};

static volatile sig_atomic_t last_signal;
static volatile pid_t last_sender;

static void note_signal(int number)
{
    last_signal = number;
}

static void note_sender(int number, siginfo_t *information, void *context)
{
    (void)context;
    last_signal = number;
    last_sender = information->si_pid;
}

static void say_paused(void)
{
    puts("paused");
    fflush(stdout);
}

static void reduce(void)
{
    guard_step();
    CHECK(ncclAllReduce(x, y, COUNT, ncclFloat, ncclSum, world().communicator, stream_a));
}

static void check_communicator(void)
{
    ncclResult_t state = ncclSuccess;
    CHECK(cudaDeviceSynchronize());
    CHECK(ncclCommGetAsyncError(world().communicator, &state));
    CHECK(state);
}

/* Rank 0 saves a checkpoint at SIGTERM, and the others have no handler. */
SCENARIO(preempted)
{
    if (world().rank == 0 || has_flag("all_handle")) {
        signal(SIGTERM, note_signal);
    }
    reduce();
    check_communicator();
    say_paused();
    while (last_signal == 0) {
        usleep(STEP_MICROSECONDS);
    }
    if (world().rank == 0) {
        sleep(SAVE_SECONDS);
        if (has_flag("meets")) {
            reduce();
        }
        exit(has_flag("fails") ? FAILURE : EXIT_SUCCESS);
    }
}

SCENARIO(trains)
{
    world();
    say_paused();
    for (;;) {
        reduce();
        if (has_flag("checks")) {
            check_communicator();
        }
        CHECK(cudaDeviceSynchronize());
        usleep(STEP_MICROSECONDS);
    }
}

static void replace_self(void)
{
    char *const arguments[] = {"sh", "-c", SCRIPT, NULL};
    char *const environment[] = {"EXTRA=1", NULL};
    if (has_flag("execv")) {
        execv(SHELL, arguments);
    } else if (has_flag("execvp")) {
        execvp("sh", arguments);
    } else if (has_flag("execl")) {
        execl(SHELL, "sh", "-c", SCRIPT, NULL);
    } else if (has_flag("execlp")) {
        execlp("sh", "sh", "-c", SCRIPT, NULL);
    } else if (has_flag("execve")) {
        execve(SHELL, arguments, environment);
    } else if (has_flag("execvpe")) {
        execvpe("sh", arguments, environment);
    } else if (has_flag("execle")) {
        execle(SHELL, "sh", "-c", SCRIPT, NULL, environment);
    } else if (has_flag("fexecve")) {
        fexecve(open(SHELL, O_RDONLY), arguments, environment);
    } else if (has_flag("quick_exit")) {
        quick_exit(FAILURE);
    }
}

SCENARIO(replaced)
{
    reduce();
    check_communicator();
    if (world().rank == 1) {
        EXPECT(execl("/no/such/program", "program", NULL) == -1 && errno == ENOENT);
        replace_self();
        raise(SIGKILL);
    }
}

static sighandler_t handler_of(int number)
{
    struct sigaction action;
    CHECK(sigaction(number, NULL, &action));
    return action.sa_handler;
}

/* It must end by SIGTERM. */
SCENARIO(own_handlers)
{
    signal(SIGHUP, SIG_IGN);
    signal(SIGUSR1, note_signal);
    set_up();
    EXPECT(handler_of(SIGTERM) == SIG_DFL && handler_of(SIGHUP) == SIG_IGN);
    EXPECT(raise(SIGHUP) == 0 && raise(SIGUSR1) == 0 && last_signal == SIGUSR1);
    EXPECT(signal(SIGUSR1, SIG_DFL) == note_signal && signal(SIGUSR1, SIG_IGN) == SIG_DFL);

    struct sigaction once = {.sa_sigaction = note_sender, .sa_flags = SA_SIGINFO | SA_RESETHAND};
    struct sigaction before;
    CHECK(sigaction(SIGUSR2, &once, &before));
    EXPECT(before.sa_handler == SIG_DFL && handler_of(SIGUSR2) == once.sa_handler);
    EXPECT(raise(SIGUSR2) == 0 && last_sender == getpid() && handler_of(SIGUSR2) == SIG_DFL);

    int status = 0;
    if (fork() == 0) {
        raise(SIGTERM);
    }
    EXPECT(wait(&status) > 0 && WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM);
    EXPECT(signal(SIGTERM, note_signal) == SIG_DFL && signal(SIGTERM, SIG_DFL) == note_signal);
    raise(SIGTERM);
}

/* The signal stays pending for longer than the guard takes to notice that. */
SCENARIO(waits_for_signal)
{
    sigset_t only;
    int number = 0;
    sigemptyset(&only);
    sigaddset(&only, SIGTERM);
    CHECK(pthread_sigmask(SIG_BLOCK, &only, NULL));
    set_up();
    CHECK(kill(getpid(), SIGTERM));
    sleep(2);
    EXPECT(sigwait(&only, &number) == 0 && number == SIGTERM);
}

/* A parent of vfork sleeps as a thread does on a dead file server: only death wakes it. */
SCENARIO(stuck_in_kernel)
{
    set_up();
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork,bugprone-unsafe-functions)
     */
    if (vfork() == 0) {
        char byte = 0;
        kill(getppid(), SIGTERM);
        _exit(read(STDIN_FILENO, &byte, 1) < 0);
    }
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork,bugprone-unsafe-functions)
     */
}

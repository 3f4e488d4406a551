/* The job's own handlers. With the flag "late" they come while a page is protected. */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/host_access/buffers.h"

enum {
    ALTERNATE_STACK_BYTES = 16 << 10,
    SMALL_STACK_BYTES = 1 << 20
};

static float *forbidden;
static sigjmp_buf recovery;
static char alternate_stack[ALTERNATE_STACK_BYTES];

static void say(const char *line)
{
    if (write(STDOUT_FILENO, line, strlen(line)) < 0 || write(STDOUT_FILENO, "\n", 1) < 0) {
        _exit(EXIT_FAILURE);
    }
}

static void say_mask(void)
{
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    say(sigismember(&mask, SIGSEGV) ? "SIGSEGV blocked" : "SIGSEGV open");
    say(sigismember(&mask, SIGUSR1) ? "SIGUSR1 blocked" : "SIGUSR1 open");
    say(sigismember(&mask, SIGUSR2) ? "SIGUSR2 blocked" : "SIGUSR2 open");
}

/* Leaves the page protected, after a step over a neighbour and one race. */
static void race_with_handler(void (*install)(void))
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    forbidden = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!has_flag("late")) {
        install();
    }
    float *page = new_pinned(PAGE);
    start_download(page);
    start_download(&page[COUNT]);
    if (has_flag("late")) {
        install();
    }
    store(&page[2 * COUNT], 1);
    load(page);
    say("raced");
}

#define WITH_HANDLER(name, afterwards)     \
    static void install_##name(void);      \
    SCENARIO(handler_##name)               \
    {                                      \
        race_with_handler(install_##name); \
        afterwards;                        \
        say("survived");                   \
    }                                      \
    static void install_##name(void)

static void install_nothing(void)
{
}

WITH_HANDLER(default, load(forbidden))
{
    install_nothing();
}

WITH_HANDLER(default_for_null, load(NULL))
{
    install_nothing();
}

WITH_HANDLER(default_for_a_sent_signal, raise(SIGSEGV))
{
    install_nothing();
}

WITH_HANDLER(default_for_a_breakpoint, __asm__ volatile("int3"))
{
    install_nothing();
}

WITH_HANDLER(ignoring, raise(SIGSEGV); say("ignored"); load(forbidden))
{
    EXPECT(signal(SIGSEGV, SIG_IGN) == SIG_DFL);
}

static void repair(int number, siginfo_t *information, void *context)
{
    EXPECT(number == SIGSEGV && information->si_addr == forbidden && context != NULL);
    say_mask();
    mprotect(forbidden, PAGE, PROT_READ);
}

WITH_HANDLER(repairing, load(forbidden))
{
    struct sigaction action = {.sa_sigaction = repair, .sa_flags = SA_SIGINFO};
    struct sigaction seen;
    sigaddset(&action.sa_mask, SIGUSR1);
    CHECK(sigaction(SIGSEGV, &action, &seen));
    EXPECT(seen.sa_handler == SIG_DFL);
    CHECK(sigaction(SIGSEGV, NULL, &seen));
    EXPECT(seen.sa_sigaction == repair && sigismember(&seen.sa_mask, SIGUSR1));
}

static void only_speak(int number)
{
    say(number == SIGSEGV ? "SIGSEGV" : "SIGTRAP");
    say_mask();
}

WITH_HANDLER(one_shot, load(forbidden))
{
    struct sigaction action = {.sa_handler = only_speak, .sa_flags = (int)SA_RESETHAND};
    CHECK(sigaction(SIGSEGV, &action, NULL));
}

WITH_HANDLER(of_iso_c, load(forbidden))
{
    __sysv_signal(SIGSEGV, only_speak);
}

WITH_HANDLER(of_breakpoints, __asm__ volatile("int3"))
{
    signal(SIGTRAP, only_speak);
}

static void jump_out(int number)
{
    stack_t stack;
    sigaltstack(NULL, &stack);
    say(stack.ss_flags & SS_ONSTACK ? "on the alternate stack" : "on the thread's stack");
    siglongjmp(recovery, number);
}

static int overflow_stack(int depth)
{
    volatile char frame[PAGE] = {0};
    return depth < 0 ? 0 : overflow_stack(depth + 1) + frame[0];
}

static void install_with_alternate_stack(int flags)
{
    stack_t stack = {.ss_sp = alternate_stack, .ss_size = sizeof(alternate_stack)};
    struct sigaction action = {.sa_handler = jump_out, .sa_flags = flags};
    CHECK(sigaltstack(&stack, NULL));
    CHECK(sigaction(SIGSEGV, &action, NULL));
}

WITH_HANDLER(on_stack, if (sigsetjmp(recovery, 1) == 0) { overflow_stack(0); })
{
    setrlimit(RLIMIT_STACK, &(struct rlimit){SMALL_STACK_BYTES, SMALL_STACK_BYTES});
    install_with_alternate_stack(SA_ONSTACK);
}

WITH_HANDLER(off_stack, if (sigsetjmp(recovery, 1) == 0) { load(forbidden); })
{
    install_with_alternate_stack(0);
}

static void print_line_of_status(const char *field)
{
    char line[PAGE];
    FILE *status = fopen("/proc/self/status", "r");
    EXPECT(status != NULL);
    while (fgets(line, sizeof(line), status) != NULL) {
        if (strncmp(line, field, strlen(field)) == 0) {
            fputs(line, stdout);
        }
    }
    fclose(status);
}

/* As the kernel has them. */
SCENARIO(dispositions)
{
    sigset_t all;
    sigfillset(&all);
    start_download(new_pinned(BYTES));
    sigprocmask(SIG_BLOCK, &all, NULL);
    print_line_of_status("SigBlk");
    print_line_of_status("SigCgt");
    finish();
}

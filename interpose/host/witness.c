#include "interpose/host/witness.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "common/base/deadline.h"
#include "common/base/escape.h"
#include "common/results/coverage.h"
#include "interpose/callsite/regions.h"
#include "interpose/core/emit.h"
#include "interpose/host/stack.h"

enum {
    ANSWER_WAIT_MILLISECONDS = 5000,
    REPORT_WAIT_MILLISECONDS = 1000,
    PYTHON_WAIT_NAPS = 1000,
    NAP_NANOSECONDS = 250000,
    NATIVE_SITE_COUNT = 256
};

enum stage {
    STAGE_IDLE,
    STAGE_ASKED,
    STAGE_READING, /* the asker's stack, which must stay still */
    STAGE_REPORTING,
    STAGE_ABANDONED
};

/* One question at a time. */
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static _Atomic enum stage stage;
static sem_t question;
static sem_t progress;
static struct transfer_in_flight transfer;
static struct host_access access;
static struct paused_stack stack;
static enum access_verdict verdict;

static HANDLER_LOCAL struct {
    bool is_in_guard;
    uint64_t excused_watch;
    greg_t excused_stack_pointer;
} thread;

static void move_to(enum stage next)
{
    stage = next;
    sem_post(&progress);
}

static void answer(void)
{
    enum stack_owner owner = stack_read(&stack);
    verdict = owner == STACK_OF_DRIVER ? ACCESS_EXCUSED : ACCESS_SETTLED;
    coverage_add(MISSED_HOST_TRANSFERS, owner == STACK_UNREADABLE);
    move_to(STAGE_REPORTING);
    if (owner == STACK_OF_JOB) {
        access.site = stack_site(&stack);
        emit(&(struct event){EVENT_HOST_ACCESS, .host_access = access});
    }
}

void witness_prepare(void)
{
    sem_init(&question, 0, 0);
    sem_init(&progress, 0, 0);
}

void *witness_serve(void *unused)
{
    pthread_setname_np(pthread_self(), "guard-host");
    thread.is_in_guard = true;
    for (;;) {
        if (sem_wait(&question) != 0) {
            continue;
        }
        stack_prepare_reading();
        enum stage expected = STAGE_ASKED;
        if (atomic_compare_exchange_strong(&stage, &expected, STAGE_READING)) {
            verdict = ACCESS_SETTLED;
            ESCAPABLE(answer());
        }
        move_to(STAGE_IDLE);
    }
    return unused;
}

static bool is_idle(void)
{
    return stage == STAGE_IDLE;
}

static bool has_answered(void)
{
    enum stage now = stage;
    return now != STAGE_ASKED && now != STAGE_READING;
}

static bool wait_until(bool (*is_done)(void), long milliseconds)
{
    struct timespec deadline = deadline_in(milliseconds);
    while (!is_done()) {
        if (sem_timedwait(&progress, &deadline) != 0 && errno != EINTR) {
            return is_done();
        }
    }
    return true;
}

/* False when the witness could not even begin. */
static bool await_answer(void)
{
    while (!wait_until(has_answered, ANSWER_WAIT_MILLISECONDS)) {
        enum stage expected = STAGE_ASKED;
        if (atomic_compare_exchange_strong(&stage, &expected, STAGE_ABANDONED)) {
            return false;
        }
    }
    return true;
}

static enum access_verdict give_up_on(const struct fault *fault)
{
    coverage_add(MISSED_HOST_TRANSFERS, 1);
    pages_release(fault->watch);
    return ACCESS_SETTLED;
}

static enum access_verdict ask(const struct fault *fault, const greg_t *registers)
{
    if (!wait_until(is_idle, ANSWER_WAIT_MILLISECONDS)) {
        return give_up_on(fault);
    }
    if (!pages_transfer_of(fault->watch, &transfer)) {
        return ACCESS_SETTLED;
    }
    access = (struct host_access){&transfer, fault->address, fault->direction,
                                  .is_ignored = region_is_ignoring()};
    stack_pause(&stack, registers);
    stage = STAGE_ASKED;
    sem_post(&question);
    if (!await_answer()) {
        return give_up_on(fault);
    }
    if (verdict == ACCESS_SETTLED) {
        pages_release(fault->watch);
        wait_until(is_idle, REPORT_WAIT_MILLISECONDS);
    }
    return verdict;
}

/*
 * OpenMP's workers have no Python frames, but the thread that started them has, and takes a share
 * of the same loop. So they let it go first, except for copies where it once failed to come.
 */
static void let_python_go_first(uint64_t watch)
{
    static _Atomic(const struct site *) native_sites[NATIVE_SITE_COUNT];
    struct transfer_in_flight watched;
    for (int naps = 0; pages_transfer_of(watch, &watched); naps++) {
        const struct site *site = watched.label.site;
        _Atomic(const struct site *) *known =
            &native_sites[hash_mix(0, (uintptr_t)site) % NATIVE_SITE_COUNT];
        if (*known == site || naps == PYTHON_WAIT_NAPS) {
            *known = site;
            return;
        }
        nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
    }
}

static enum access_verdict examine(const struct fault *fault, const greg_t *registers)
{
    if (python_runs_elsewhere()) {
        let_python_go_first(fault->watch);
    }
    pthread_mutex_lock(&turn);
    enum access_verdict result = ask(fault, registers);
    pthread_mutex_unlock(&turn);
    return result;
}

enum access_verdict witness_examine(const struct fault *fault, const greg_t *registers)
{
    bool is_same_loop =
        thread.excused_watch == fault->watch && thread.excused_stack_pointer == registers[REG_RSP];
    if (thread.is_in_guard || is_same_loop) {
        return ACCESS_EXCUSED;
    }
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    thread.is_in_guard = true;
    enum access_verdict result = examine(fault, registers);
    thread.is_in_guard = false;
    thread.excused_watch = result == ACCESS_EXCUSED ? fault->watch : 0;
    thread.excused_stack_pointer = registers[REG_RSP];
    pthread_setcancelstate(cancel_state, NULL);
    return result;
}

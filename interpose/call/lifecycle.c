#include "interpose/call/lifecycle.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/base/deadline.h"
#include "common/base/escape.h"
#include "common/base/message.h"
#include "common/base/options.h"
#include "common/loader/unwinder.h"
#include "common/system/file_thread.h"
#include "common/system/own_thread.h"
#include "common/system/system.h"
#include "interpose/call/device_faults.h"
#include "interpose/callsite/losses.h"
#include "interpose/callsite/steps.h"
#include "interpose/core/stage.h"
#include "interpose/host/access.h"
#include "reducers/engine.h"
#include "report/process.h"

enum {
    JOB_POLL_MILLISECONDS = 1000,
    START_WAIT_MILLISECONDS = 500,
};

static atomic_bool has_met_context;
static sem_t drainer_is_ready;

/* As the C library would have, when the job's last thread returned. */
static void exit_if_job_has_ended(void)
{
    static int64_t next;
    int64_t now = milliseconds_on(CLOCK_MONOTONIC);
    if (now < next) {
        return;
    }
    next = now + JOB_POLL_MILLISECONDS;
    if (own_threads_are_alone()) {
        exit(EXIT_SUCCESS);
    }
}

static void drain_while_running(void)
{
    while (guard_is_running()) {
        uint32_t pause = engine_poll();
        if (process_awaits_verdicts()) {
            tell_of_any_fault(NULL);
            engine_conclude(process_has_failed());
            process_note_verdicts();
        }
        process_write_findings();
        process_write_progress();
        exit_if_job_has_ended();
        usleep(pause);
    }
}

/* It makes no CUDA call, since one would break another thread's graph capture. */
static void *drain_until_exit(void *unused)
{
    pthread_setname_np(pthread_self(), "guard");
    unwinder_load();
    sem_post(&drainer_is_ready);
    ESCAPABLE(drain_while_running());
    host_access_stop(); /* after a failure, waits are no longer seen */
    while (guard_stage == GUARD_RUNNING) {
        exit_if_job_has_ended();
        sleep(1);
    }
    return unused;
}

static void start_drainer(void)
{
    sem_init(&drainer_is_ready, 0, 0);
    if (!own_thread_start(drain_until_exit)) {
        return;
    }
    /* Bounded: in a library's constructor we hold the loader's lock, which the thread needs. */
    struct timespec deadline = deadline_in(START_WAIT_MILLISECONDS);
    sem_timedwait(&drainer_is_ready, &deadline);
}

/* CUDA does not survive a fork, and the child may have inherited a held lock. */
static void stop_in_child(void)
{
    if (has_met_context || engine_is_locked()) {
        guard_stage = GUARD_STOPPED;
    }
}

__attribute__((constructor)) static void prepare_for_forks(void)
{
    pthread_atfork(NULL, NULL, stop_in_child);
}

static void start(void)
{
    options_warn_of_mistakes();
    engine_begin();
    file_thread_start();
    process_begin();
    guard_stage = GUARD_RUNNING;
    start_drainer();
    host_access_start();
}

/* An escape past pthread_once would leave other threads waiting in it. */
static void start_or_escape(void)
{
    ESCAPABLE(start());
}

void guard_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    has_met_context = true;
    pthread_once(&once, start_or_escape);
}

static void finish_checks(void)
{
    if (given_up_because() == NULL) {
        tell_of_any_fault(NULL);
        engine_finish(process_has_failed());
        process_write_findings();
    }
    steps_finish();
    losses_finish();
}

__attribute__((destructor)) static void stop(void)
{
    if (atomic_exchange(&guard_stage, GUARD_STOPPED) == GUARD_RUNNING) {
        host_access_stop();
        ESCAPABLE(finish_checks());
        ESCAPABLE(process_end());
    }
}

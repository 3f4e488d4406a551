#include "interpose/call/lifecycle.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/base/deadline.h"
#include "common/base/escape.h"
#include "common/base/lock.h"
#include "common/base/message.h"
#include "common/loader/unwinder.h"
#include "common/system/file_thread.h"
#include "common/system/own_thread.h"
#include "common/system/system.h"
#include "interpose/callsite/steps.h"
#include "interpose/host/access.h"
#include "reducers/order/race.h"
#include "reducers/provenance/recent_ops.h"
#include "reducers/sampling/watch.h"
#include "reducers/scan/queue.h"
#include "reducers/values/scaling.h"
#include "reducers/values/shadow_map.h"
#include "report/process.h"

enum {
    BUSY_POLL_MICROSECONDS = 1000,
    IDLE_POLL_MICROSECONDS = 10000,
    JOB_POLL_MILLISECONDS = 1000,
    START_WAIT_MILLISECONDS = 500,
    EXIT_WAIT_MILLISECONDS = 2000,
    RETRY_MICROSECONDS = 50,
    RETRY_LIMIT = 20,
    MODE_UNREAD = -1,
};

enum stage {
    STAGE_IDLE,
    STAGE_RUNNING,
    STAGE_STOPPED
};

static _Atomic enum stage stage;
static atomic_int mode = MODE_UNREAD;
static struct lock lock;
static atomic_bool has_met_context;
static atomic_bool job_has_drained;
static sem_t drainer_is_ready;

enum mode guard_mode(void)
{
    if (mode == MODE_UNREAD) {
        mode = option_choice_from_environment(OPTION_MODE);
    }
    return mode;
}

bool guard_is_enabled(void)
{
    return stage != STAGE_STOPPED && given_up_because() == NULL && guard_mode() != MODE_OFF;
}

bool guard_is_running(void)
{
    return stage == STAGE_RUNNING && given_up_because() == NULL;
}

bool guard_has_failed(void)
{
    return stage == STAGE_RUNNING && given_up_because() != NULL;
}

void reducers_lock(void)
{
    lock_take_within(&lock, LOCK_FOR_EVER);
}

void reducers_unlock(void)
{
    lock_release(&lock);
    process_write_findings();
}

/* A thread that sleeps on the lock costs its holder a system call, so the job is spared that. */
static void lock_when_free(void)
{
    for (int tries = 0; tries < RETRY_LIMIT; tries++) {
        if (lock_try(&lock)) {
            return;
        }
        usleep(RETRY_MICROSECONDS);
    }
    reducers_lock();
}

void guard_drain_in_passing(void)
{
    scan_queue_drain();
    atomic_store_explicit(&job_has_drained, true, memory_order_relaxed);
}

/* Returns whether to look again soon. A busy job is left the lock, and its records in its cache. */
static bool drain_unless_job_does(void)
{
    if (atomic_exchange(&job_has_drained, false)) {
        return false;
    }
    lock_when_free();
    bool is_busy = scan_queue_drain();
    lock_release(&lock);
    return is_busy;
}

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
        bool is_busy = drain_unless_job_does();
        process_write_findings();
        process_write_progress();
        exit_if_job_has_ended();
        usleep(is_busy ? BUSY_POLL_MICROSECONDS : IDLE_POLL_MICROSECONDS);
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
    while (stage == STAGE_RUNNING) {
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
    if (has_met_context || lock.is_held) {
        stage = STAGE_STOPPED;
    }
}

__attribute__((constructor)) static void prepare_for_forks(void)
{
    pthread_atfork(NULL, NULL, stop_in_child);
}

static void start(void)
{
    options_warn_of_mistakes();
    history_set_depth(option_number_from_environment(OPTION_FRAMES));
    if (option_choice_from_environment(OPTION_QUERIES) == QUERIES_ERROR) {
        race_distrust_queries();
    }
    if (guard_mode() == MODE_WATCH) {
        watch_begin(option_number_from_environment(OPTION_SAMPLE));
    }
    file_thread_start();
    process_begin();
    stage = STAGE_RUNNING;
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
    /* Bounded: exit may have been called from a signal handler that interrupted the lock's holder.
     */
    if (given_up_because() == NULL && lock_take_within(&lock, EXIT_WAIT_MILLISECONDS)) {
        scan_queue_drain();
        lineage_flush();
        history_flush();
        scaling_flush();
        contents_erase_all();
        reducers_unlock();
    }
    steps_finish();
}

__attribute__((destructor)) static void stop(void)
{
    if (atomic_exchange(&stage, STAGE_STOPPED) == STAGE_RUNNING) {
        host_access_stop();
        ESCAPABLE(finish_checks());
        ESCAPABLE(process_end());
    }
}

#include "report/process.h"

#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/deadline.h"
#include "common/base/message.h"
#include "common/base/options.h"
#include "common/model/progress.h"
#include "common/results/vitals.h"
#include "common/signals/stop_signals.h"
#include "common/system/system.h"
#include "reducers/findings/ledger.h"
#include "reducers/findings/trace_queue.h"
#include "report/log.h"
#include "report/log/budget.h"
#include "report/on_error.h"
#include "report/records/controls.h"
#include "report/records/footprints.h"
#include "report/records/log_collectives.h"
#include "report/records/log_steps.h"
#include "report/records/pulse.h"
#include "report/records/trace.h"
#include "report/text/render.h"
#include "report/writer.h"

enum {
    LONGEST_PROGRESS_PAUSE_SECONDS = 300,
    STATUS_OF_SIGNALS = 128,
    FREEING_GAP_MILLISECONDS = 20,
    WRITER_WAIT_MILLISECONDS = 2000
};

/* Covers everything below, the writer and the log. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct identity identity;
static struct membership largest_communicator;
static uint64_t started_us;
static _Atomic pid_t own_pid; /* 0 until the log is open */
static int abort_status;      /* 0: SIGABRT */
READ_MOSTLY static bool logs_footprints;
static atomic_bool has_ended;
static atomic_bool has_logged_ending;
static atomic_bool has_new_error;
static atomic_int exit_status;
static atomic_bool awaits_verdicts;
static atomic_bool is_aborting;
static atomic_bool is_leaving;

static void note_exit_status(int status, void *unused)
{
    (void)unused;
    exit_status = status;
}

static bool has_open_log(void)
{
    return own_pid != 0 && own_pid == getpid() && !has_logged_ending;
}

static void await_verdicts(void)
{
    awaits_verdicts = true;
    pulse_await();
}

/* The ending comes first: the pulse needs locks, which the caller may have been holding. */
static void leave_last_words(const char *how, int status)
{
    if (has_open_log()) {
        log_ending(how, status);
        await_verdicts();
    }
}

bool process_awaits_verdicts(void)
{
    return awaits_verdicts;
}

void process_note_verdicts(void)
{
    awaits_verdicts = false;
}

/* An exception that nothing catches is a status of 1. A stop signal is no failure. */
bool process_has_failed(void)
{
    return is_aborting || (exit_status & UCHAR_MAX) != 0;
}

static void note_fatal_signal(int number)
{
    leave_last_words(ENDING_BY_SIGNAL, STATUS_OF_SIGNALS + number);
}

/* No ending is logged: to the other ranks it is a crash, and a handler may yet save the job. */
static void note_abort(void)
{
    if (has_open_log()) {
        is_aborting = true;
        await_verdicts();
        is_aborting = false;
    }
}

void process_begin(void)
{
    pthread_mutex_lock(&lock);
    identity = identity_now(largest_communicator);
    on_error_begin();
    abort_status = (int)option_number_from_environment(OPTION_ABORT_STATUS);
    logs_footprints = option_choice_from_environment(OPTION_FOOTPRINTS) == SWITCH_ON;
    writer_begin();
    budget_begin();
    started_us = log_open(&identity);
    own_pid = getpid();
    on_exit(note_exit_status, NULL);
    identity_log_gpus();
    trace_begin();
    pulse_write(PULSE_ROUTINE);
    log_flush();
    stop_signals_watch(note_fatal_signal, note_abort);
    pthread_mutex_unlock(&lock);
}

/* The variables are read again, since some launchers set them from Python. */
static void update_identity(void)
{
    struct identity learnt = identity_now(largest_communicator);
    if (own_pid != 0 && !identities_are_equal(&learnt, &identity)) {
        identity = learnt;
        log_rank(&identity);
    }
}

void process_note_communicator(int rank, int size)
{
    struct timespec deadline = deadline_in(WRITER_WAIT_MILLISECONDS);
    if (pthread_mutex_timedlock(&lock, &deadline) != 0) {
        return;
    }
    if (size > largest_communicator.size) {
        largest_communicator = (struct membership){rank, size};
    }
    update_identity();
    pthread_mutex_unlock(&lock);
}

static void write_findings(bool is_final)
{
    uint64_t errors = writer_total(SEVERITY_ERROR);
    identity_log_gpus();
    writer_write_findings(identity.rank, is_final);
    if (writer_total(SEVERITY_ERROR) > errors) {
        has_new_error = true;
    }
}

static struct coverage log_progress(bool is_final)
{
    writer_log_counts();
    struct coverage coverage = coverage_now();
    log_coverage(&coverage, is_final);
    return coverage;
}

static void write_ending(const char *how, int status)
{
    char storage[RENDERED_SUMMARY_SIZE + PATH_MAX];
    struct text line = TEXT_IN(storage);
    write_findings(true);
    trace_write(true);
    log_steps(STEPS_AT_END);
    if (has_new_error) {
        log_rounds(DETAIL_ALL);
    }
    pulse_write(PULSE_EXIT);
    struct coverage coverage = log_progress(true);
    text_add(&line, "guard: rank %d: ", identity.rank);
    writer_sum_up(&line);
    log_ending(how, status);
    log_flush(); /* for its complaint, should that have failed */
    has_logged_ending = true;
    pulse_end_wait();
    text_add(&line, "; ");
    render_coverage(&line, &coverage, false);
    if (given_up_because() != NULL) {
        text_add(&line, "; stopped early: %s", given_up_because());
    }
    const char *path = log_path();
    if (path != NULL) {
        text_add(&line, "; log: ");
        text_add_printable(&line, path);
    }
    text_end_line(&line);
    stderr_print(line.bytes, line.length);
}

/* The job's exit handlers are not run: they may wait for the GPU, or for other ranks. */
static void end_on_error(void)
{
    has_ended = true;
    write_ending(ENDING_BY_GUARD, abort_status);
    log_sync();
    if (!is_leaving) {
        abort_await_files(); /* the job has run on meanwhile */
    }
    if (abort_status != 0) {
        _exit(abort_status);
    }
    abort();
}

/* Bounded: the writer needs the loader's list of objects, which a caller may have locked. */
static bool lock_soon(void)
{
    struct timespec deadline = deadline_in(WRITER_WAIT_MILLISECONDS);
    return pthread_mutex_timedlock(&lock, &deadline) == 0;
}

SLOW_PATH static void write_new_findings(void)
{
    if (!lock_soon()) {
        return;
    }
    write_findings(false);
    if (writer_total(SEVERITY_ERROR) > 0) {
        on_error_note();
    }
    if (abort_may_land()) {
        end_on_error();
    }
    pthread_mutex_unlock(&lock);
}

void process_write_findings(void)
{
    if (ledger_has_unwritten()) {
        write_new_findings();
    }
}

void process_abort(void)
{
    if (!is_leaving) {
        abort_await_files();
    }
    if (lock_soon()) {
        end_on_error();
    }
}

void process_tell(void (*add)(struct text *), struct text *text)
{
    if (lock_soon()) {
        add(text);
        pthread_mutex_unlock(&lock);
    }
}

/* For the sake of a killed process, and ever more rarely. */
static void log_progress_if_due(void)
{
    static time_t next;
    static time_t pause_seconds = 1;
    static struct coverage logged;
    struct coverage coverage = coverage_now();
    if (time(NULL) < next || memcmp(&coverage, &logged, sizeof(coverage)) == 0) {
        return;
    }
    logged = coverage;
    next = time(NULL) + pause_seconds;
    pause_seconds = (time_t)min_u64(2 * (uint64_t)pause_seconds, LONGEST_PROGRESS_PAUSE_SECONDS);
    log_progress(false);
}

/* All that has happened since the last one goes to the file in one piece. */
static void update_log(enum pulse_reason reason)
{
    bool is_error = reason == PULSE_ERROR;
    identity_log_gpus();
    log_steps(is_error ? STEPS_IN_TROUBLE : STEPS_IN_PASSING);
    log_progress_if_due();
    if (reason != PULSE_PARTING) {
        controls_take(identity.rank, started_us);
    }
    pulse_write(reason);
    log_flush();
    pulse_end_wait();
    if (is_error) {
        budget_forgive();
    }
}

static bool is_time_to_free_communicators(void)
{
    static int64_t next;
    int64_t now = milliseconds_on(CLOCK_MONOTONIC);
    if (now < next) {
        return false;
    }
    next = now + FREEING_GAP_MILLISECONDS;
    return true;
}

void process_write_progress(void)
{
    stop_signals_free_stuck();
    enum pulse_reason reason = pulse_reason_now();
    if (awaits_verdicts) {
        return;
    }
    if (abort_may_land() || (abort_is_due() && is_leaving)) {
        process_abort();
    }
    bool has_trace = trace_is_due();
    bool is_in_trouble = has_new_error || log_steps_is_urgent();
    if (reason == PULSE_NOT_DUE && !has_trace && !is_in_trouble &&
        !is_time_to_free_communicators()) {
        return;
    }
    pthread_mutex_lock(&lock);
    if (has_trace) {
        trace_write(false);
    }
    if (!has_ended && is_in_trouble) {
        has_new_error = false;
        update_log(PULSE_ERROR);
    } else if (!has_ended && reason != PULSE_NOT_DUE) {
        update_log(reason);
    } else if (!has_ended) {
        log_rounds(DETAIL_ENDED);
    }
    pthread_mutex_unlock(&lock);
}

void process_write_footprint(const struct op *op)
{
    if (logs_footprints) {
        pthread_mutex_lock(&lock);
        log_footprint(op);
        log_flush(); /* so that a reader can tell which call of the job's it belongs to */
        budget_forgive();
        pthread_mutex_unlock(&lock);
    }
}

void process_end(void)
{
    stop_signals_yield();
    if (abort_is_due()) {
        is_leaving = true;
        fcloseall(); /* as exit was about to */
        process_abort();
    }
    struct timespec deadline = deadline_in(WRITER_WAIT_MILLISECONDS + LOG_STALL_MILLISECONDS);
    if (pthread_mutex_timedlock(&lock, &deadline) == 0) {
        has_ended = true;
        if (largest_communicator.size == 0) {
            update_identity();
        }
        uint32_t last_step = option_number_from_environment(OPTION_STOP_AFTER);
        bool was_stopped = last_step != 0 && step_number(vitals.step) >= last_step;
        write_ending(was_stopped ? ENDING_BY_GUARD : ENDING_BY_EXIT, exit_status);
        pthread_mutex_unlock(&lock);
    }
    stop_signals_yield();
}

void process_note_quick_exit(int status)
{
    stop_signals_yield();
    if (has_open_log()) {
        /* The waits must not let a signal or a cancellation undo the exit. */
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, NULL);
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
        exit_status = status;
        is_leaving = true;
        leave_last_words(ENDING_BY_QUICK_EXIT, status);
    }
}

void process_note_interrupt(void)
{
    leave_last_words(ENDING_BY_INTERRUPT, STATUS_OF_SIGNALS + SIGINT);
}

/* Unlike the waits, exec is no point of cancellation. */
static void note_without_cancelling(const char *line, bool awaits_pulse)
{
    if (!has_open_log()) {
        return;
    }
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    log_append_in_haste(line);
    if (awaits_pulse) {
        pulse_await();
    }
    pthread_setcancelstate(cancel_state, &cancel_state);
}

void process_note_exec(void)
{
    note_without_cancelling("{\"type\":\"exec\",\"failed\":false}\n", true);
    stop_signals_yield();
}

void process_note_failed_exec(void)
{
    note_without_cancelling("{\"type\":\"exec\",\"failed\":true}\n", false);
}

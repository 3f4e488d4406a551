#include "reducers/engine.h"

#include <unistd.h>

#include "common/base/message.h"
#include "common/base/options.h"
#include "common/results/vitals.h"
#include "reducers/collectives/communicators.h"
#include "reducers/graphs/executables.h"
#include "reducers/graphs/gradients.h"
#include "reducers/handlers/handlers.h"
#include "reducers/journal/reading.h"
#include "reducers/journal/writing.h"
#include "reducers/order/host_transfers.h"
#include "reducers/order/race.h"
#include "reducers/provenance/crossings.h"
#include "reducers/provenance/recent_ops.h"
#include "reducers/provenance/verdicts.h"
#include "reducers/sampling/watch.h"
#include "reducers/scan/held.h"
#include "reducers/scan/looks.h"
#include "reducers/scan/queue.h"
#include "reducers/values/arrivals.h"
#include "reducers/values/gauges.h"
#include "reducers/values/look_forecast.h"
#include "reducers/values/scaling.h"
#include "reducers/values/shadow_map.h"

enum {
    OPS_PER_DRAIN = 32, /* results that are taken soon find their ops still in the cache */
    EXIT_WAIT_MILLISECONDS = 2000,
    RETRY_MICROSECONDS = 50,
    RETRY_LIMIT = 20,
};

/* What the guard's thread has not judged falls to the job's, and each visit costs it a wake-up. */
enum {
    JOURNAL_PAUSE_MICROSECONDS = 400,
    SCAN_PAUSE_MICROSECONDS = 1000,
    LONGEST_PAUSE_MICROSECONDS = 10000,
};

static void (*const HANDLERS[])(struct event *) = {
    [EVENT_LIFETIME] = handle_lifetime,
    [EVENT_MARK] = handle_mark,
    [EVENT_SYNC] = handle_sync,
    [EVENT_HOST_WAIT] = handle_host_wait,
    [EVENT_HOST_ACCESS] = handle_host_access,
    [EVENT_ALLOCATION] = handle_allocation,
    [EVENT_RELEASE] = handle_release,
    [EVENT_MEMORY_USE] = handle_memory_use,
    [EVENT_CAPTURE] = handle_capture,
    [EVENT_EXECUTABLE] = handle_executable,
    [EVENT_REPLAY] = handle_replay,
    [EVENT_COLLECTIVES] = handle_collectives,
    [EVENT_COMMUNICATOR] = handle_communicator,
    [EVENT_TRAINING] = handle_training,
    [EVENT_DEVICE_FAULT] = handle_device_fault,
};

static struct lock state_lock;
static atomic_bool job_has_drained;
READ_MOSTLY static atomic_bool keeps_journal;
static bool has_judged_journal; /* since the last poll, on whichever thread */

/* Held from the taking of scans for the guard's own stream until they have ended. */
READ_MOSTLY static struct lock catch_up_lock;

static _Thread_local bool holds_lock; /* kept only for the invariant */

__attribute__((noinline)) static void judge_journal(long milliseconds)
{
    struct journal_pages pages = journal_take(milliseconds);
    while (pages.start != pages.end) {
        struct event event;
        journal_read(&pages, &event);
        if (event.kind == EVENT_WORK) {
            work_prepare(&event.work);
            work_commit(&event.work, NULL);
        } else {
            HANDLERS[event.kind](&event);
        }
        has_judged_journal = true;
    }
}

/* After a failure, a thread may have escaped with the lock. */
static void lock_as_things_stand(void)
{
    INVARIANT(!holds_lock || given_up_because() != NULL);
    lock_take_within(&state_lock, LOCK_FOR_EVER);
    if (CHECKS_INVARIANTS) {
        holds_lock = true;
    }
}

static void lock(void)
{
    lock_as_things_stand();
    if (!journal_is_empty()) {
        judge_journal(LOCK_FOR_EVER);
    }
}

/* A launch may block, so it waits until here. */
static void unlock(void)
{
    struct scan *scans = scan_queue_take_unlaunched();
    if (CHECKS_INVARIANTS) {
        holds_lock = false;
    }
    lock_release(&state_lock);
    if (scans != NULL) {
        scan_queue_launch(scans);
    }
}

void engine_begin(void)
{
    recent_ops_set_depth(option_number_from_environment(OPTION_FRAMES));
    if (option_choice_from_environment(OPTION_QUERIES) == QUERIES_ERROR) {
        pairs_distrust_queries();
    }
    if (option_choice_from_environment(OPTION_MODE) == MODE_WATCH) {
        watch_begin(option_number_from_environment(OPTION_SAMPLE));
    }
    /* Pages must be closed, and footprints written, before a call returns. */
    keeps_journal = watch_is_on() &&
                    option_choice_from_environment(OPTION_HOST_ACCESS) == SWITCH_OFF &&
                    option_choice_from_environment(OPTION_FOOTPRINTS) == SWITCH_OFF;
    host_transfers_begin();
}

/* Returns whether there were any. */
static bool run_unhindered_scans(void)
{
    static struct scan_list requests;
    lock();
    struct context *context = held_scans_take_unhindered(&requests);
    unlock();
    if (context == NULL) {
        return false;
    }
    struct scanner *scanner = context->scanner;
    void *handle = scanner != NULL ? scanner_own_stream(scanner) : NULL;
    lock();
    scan_queue_add(own_stream_in(context, handle), &requests);
    unlock();
    bool has_failed = handle != NULL && !scanner_wait_for_own_stream(scanner);
    lock();
    scan_queue_drain();
    if (has_failed) {
        scan_queue_abandon(context);
    }
    unlock();
    return true;
}

/*
 * The job may exit, or free the buffers, as soon as its wait returns. So the wait takes in the held
 * scans, as it would have had they been launched behind their ops. They wait for no other work.
 */
static void catch_up(void)
{
    lock_take_within(&catch_up_lock, LOCK_FOR_EVER);
    while (scans_are_held() && run_unhindered_scans()) {
    }
    lock_release(&catch_up_lock);
}

void engine_await_catch_up(void)
{
    if (catch_up_lock.is_held && lock_take_within(&catch_up_lock, OWN_STREAM_MILLISECONDS)) {
        lock_release(&catch_up_lock);
    }
}

/* What an event asks of the driver, or has to wait for. */
static void follow_up(const struct event *event)
{
    bool is_before = event->when == BEFORE_CALL;
    if (event->kind == EVENT_LIFETIME && event->lifetime.is_new) {
        event->lifetime.context->scanner = scanner_open(event->lifetime.handle);
    } else if (event->kind == EVENT_HOST_WAIT && !is_before && !event->is_nested &&
               event->awaited->ordering == ORDERED && scans_are_held()) {
        catch_up();
    } else if (event->kind == EVENT_RELEASE && is_before && event->release.is_known &&
               event->release.action != RELEASE_IN_STREAM_ORDER) {
        scan_queue_settle();
    } else if (event->kind == EVENT_EXECUTABLE && is_before) {
        executable_add_scan_nodes(&event->executable);
    }
}

static void drain_in_passing(const struct op *op)
{
    if (op->index % OPS_PER_DRAIN == 0) {
        scan_queue_drain();
        atomic_store_explicit(&job_has_drained, true, memory_order_relaxed);
    }
}

__attribute__((noinline)) static void handle_other(struct event *event)
{
    /* Ahead of the lock, which may be abandoned: the job must get its graph back as it was. */
    if (event->kind == EVENT_EXECUTABLE && event->when != BEFORE_CALL) {
        executable_remove_scan_nodes(event);
    }
    lock();
    HANDLERS[event->kind](event);
    unlock();
    follow_up(event);
}

__attribute__((noinline)) static void handle_work(struct event *event)
{
    if (event->when == AFTER_FAILURE) {
        return;
    }
    lock();
    if (event->when == BEFORE_CALL) {
        work_prepare(&event->work);
    } else {
        drain_in_passing(event->work.op);
        work_commit(&event->work, event->awaited);
    }
    unlock();
}

/* False if they cannot be scanned yet. A launch that fails counts as skipped, as any other. */
static bool scan_forecast_inputs(struct work *work)
{
    lock_as_things_stand();
    bool is_planned = look_prepare_sweep(work);
    unlock();
    struct sweep *sweep = work->forecast.sweep;
    if (sweep != NULL && !sweep_launch(sweep, work->op->stream->handle)) {
        work->forecast.sweep = NULL;
        lock();
        sweep_finish(sweep);
        unlock();
    }
    return is_planned;
}

/* False if the look needs the journal judged first. */
__attribute__((noinline)) static bool look_without_judging(struct work *work)
{
    if (work->op->look != LOOK_AT_CROSSING || !look_is_harmless(work) || !forecast_fetch(work) ||
        (work->forecast.inputs != 0 && !scan_forecast_inputs(work))) {
        return false;
    }
    if (work->forecast.ends_look) {
        watch_end_look();
    }
    return true;
}

/* Its slots are in use all the same. */
SLOW_PATH static void follow_sweep_of_failed_op(const struct work *work)
{
    lock();
    scan_queue_follow_sweep(work->op->stream, work->forecast.sweep);
    unlock();
}

static enum journal_outcome defer_work(struct event *event)
{
    struct work *work = &event->work;
    if (event->when == BEFORE_CALL) {
        work_sample(work);
        work->is_deferred = keeps_journal && journal_can_take_work(work) &&
                            (work->op->look == LOOK_NONE || look_without_judging(work));
    } else if (event->when == AFTER_FAILURE && work->forecast.sweep != NULL) {
        follow_sweep_of_failed_op(work);
    }
    if (!work->is_deferred) {
        return JOURNAL_REFUSED;
    }
    return event->when == AFTER_SUCCESS ? journal_write_work(work) : JOURNAL_WRITTEN;
}

SLOW_PATH static void empty_journal(void)
{
    lock();
    unlock();
}

void engine_handle(struct event *event)
{
    bool is_work = event->kind == EVENT_WORK;
    enum journal_outcome outcome = JOURNAL_REFUSED;
    if (is_work) {
        outcome = defer_work(event);
    } else if (keeps_journal) {
        outcome = journal_write_event(event);
    }
    if (outcome == JOURNAL_FULL) {
        empty_journal();
    } else if (outcome == JOURNAL_REFUSED && is_work) {
        handle_work(event);
    } else if (outcome == JOURNAL_REFUSED) {
        handle_other(event);
    }
}

/* A thread that sleeps on the lock costs its holder a system call, so the job is spared that. */
static void lock_when_free(void)
{
    for (int tries = 0; tries < RETRY_LIMIT; tries++) {
        if (lock_try(&state_lock)) {
            return;
        }
        usleep(RETRY_MICROSECONDS);
    }
    lock();
}

static uint32_t pause_for_journal(void)
{
    static uint32_t pause = LONGEST_PAUSE_MICROSECONDS;
    uint32_t longer = (uint32_t)min_u64(2 * (uint64_t)pause, LONGEST_PAUSE_MICROSECONDS);
    pause = has_judged_journal ? JOURNAL_PAUSE_MICROSECONDS : longer;
    has_judged_journal = false;
    return pause;
}

/* A job that is busy with scans is left the lock, and its records in its cache. */
uint32_t engine_poll(void)
{
    if (atomic_exchange(&job_has_drained, false)) {
        return keeps_journal ? JOURNAL_PAUSE_MICROSECONDS : LONGEST_PAUSE_MICROSECONDS;
    }
    lock_when_free();
    judge_journal(LOCK_FOR_EVER);
    bool awaits_scans = scan_queue_drain();
    verdicts_note_time();
    uint32_t pause = pause_for_journal();
    unlock();
    return awaits_scans ? (uint32_t)min_u64(pause, SCAN_PAUSE_MICROSECONDS) : pause;
}

void engine_take_results(void)
{
    lock();
    scan_queue_drain();
    unlock();
}

static void conclude(bool has_failed)
{
    gauges_flush();
    if (verdicts_conclude(has_failed, next_op_index())) {
        vitals.fails_after_bad_value = true;
    }
}

void engine_conclude(bool has_failed)
{
    lock();
    scan_queue_drain();
    conclude(has_failed);
    unlock();
}

/* Bounded: exit may have been called from a signal handler that interrupted the lock's holder. */
void engine_finish(bool has_failed)
{
    if (lock_take_within(&state_lock, EXIT_WAIT_MILLISECONDS)) {
        judge_journal(EXIT_WAIT_MILLISECONDS);
        scan_queue_drain();
        pending_ops_flush();
        conclude(has_failed);
        recent_ops_flush();
        scaling_flush();
        crossings_flush();
        shadow_erase_all();
        unlock();
    }
}

struct memory_facts engine_memory_at(struct range range)
{
    lock();
    struct memory_facts facts = memory_facts_of(range);
    unlock();
    return facts;
}

/* No allocation waits in the journal. */
bool engine_allocation_at(uint64_t address, enum memory_kind *kind)
{
    lock_as_things_stand();
    const struct buffer *allocation = memory_allocation_at(address);
    if (allocation != NULL) {
        *kind = allocation->kind;
    }
    unlock();
    return allocation != NULL;
}

struct context *engine_context(void *handle, uint64_t key)
{
    lock();
    struct context *context = known_context(handle, key);
    unlock();
    return context;
}

struct stream *engine_stream(uint64_t key)
{
    lock();
    struct stream *stream = known_stream(key);
    unlock();
    return stream;
}

struct communicator_news engine_communicator(void *handle)
{
    struct communicator_news news = {0};
    communicators_lock();
    const struct communicator *known = communicator_for((uintptr_t)handle);
    if (known != NULL) {
        news = (struct communicator_news){COMMUNICATOR_MADE, handle,      known->id,
                                          known->rank,       known->size, 0};
    }
    communicators_unlock();
    return news;
}

bool engine_context_in_lane(uint32_t lane, const struct context **context)
{
    lock();
    const struct stream *stream = stream_in_lane(lane);
    const struct context *root = stream != NULL ? context_root(stream->context) : NULL;
    *context = root != NULL && !root->is_destroyed ? root : NULL;
    unlock();
    return stream != NULL;
}

enum weight_state engine_weight_state(struct range weight, uint64_t gradient, uint64_t since)
{
    lock();
    enum weight_state state = weight_state_since(weight, gradient, since);
    unlock();
    return state;
}

void engine_settle_step(bool has_failed)
{
    lock();
    scan_queue_drain();
    verdicts_conclude(has_failed, next_op_index());
    unlock();
}

enum gradient_state engine_gradients_since(uint64_t index)
{
    lock();
    scan_queue_drain();
    enum gradient_state state = arrivals_gradients_since(index);
    unlock();
    return state;
}

/* Where a block is freed matters only to a race, which takes a second stream, and to a graph. */
bool engine_wants_free_sites(void)
{
    return streams_are_several() || graph_buffers_exist();
}

bool engine_wants_site_of_wait(const struct stream *stream)
{
    return stream->pinned_transfer_site != NULL;
}

bool engine_wants_optimizer_state(void)
{
    /* Each replay decides for itself. */
    return recordings_are_open() || watch_wants_state(next_op_index(), current_step());
}

bool engine_is_watching(void)
{
    return watch_is_on();
}

bool engine_has_open_capture(void)
{
    return recordings_are_open();
}

uint64_t engine_first_replay(void)
{
    return graph_first_replay();
}

bool engine_is_locked(void)
{
    return state_lock.is_held;
}

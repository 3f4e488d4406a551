/*
 * Work runs on whichever thread holds the lock. A task that waits for the outside world (a peer
 * rank, a host function, a memory word, a flag) reports that it is blocked instead of sleeping, and
 * a background thread keeps such tasks moving while the program makes no call.
 */
#include "sim/driver/schedule.h"

#include "sim/driver/execute.h"

#include <stdlib.h>

enum {
    /* Bounds what no launch queue does: records, waits, and the work of many streams. */
    MAX_PENDING = 1 << 15,
    /*
     * A program that enqueues between its queries is not waiting for the answer. Running the work
     * for it would run producers early, and hide races.
     */
    IDLE_POLLS_BEFORE_PROGRESS = 8,
    POLLS_BEFORE_PROGRESS = 1024,
    /* A seeded schedule runs a burst of work at one call in this many. */
    BURST_ODDS = 8,
    LONGEST_BURST = 16,
};

/*
 * How long a lazy wait stays blocked before it tries unrelated work, which may be what unblocks
 * it. A peer rank says what it needs, so for a collective this is only a last resort.
 */
static const double PATIENCE_SECONDS = 0.02;
static const double PATIENCE_WITH_PEERS_SECONDS = 20;

static struct work *oldest;
static struct work *newest;
static size_t pending_count;
static size_t may_block_count;
static uint64_t last_sequence;

static pthread_cond_t has_blocking_work = PTHREAD_COND_INITIALIZER;
static bool has_thread;
static bool is_exiting;

struct action *action_create(const struct sim_task *task)
{
    struct action *action = sim_allocate(sizeof *action);
    action->references = 1;
    action->task = *task;
    return action;
}

struct action *action_retain(struct action *action)
{
    if (action != NULL) {
        action->references++;
    }
    return action;
}

void action_release(struct action *action)
{
    if (action != NULL && --action->references == 0) {
        if (action->task.release != NULL) {
            action->task.release(action->task.data);
        }
        free(action);
    }
}

struct work *work_create(struct context *context, uint64_t stream_id, struct action *action)
{
    struct work *work = sim_allocate(sizeof *work);
    work->references = 1;
    work->action = action_retain(action);
    work->context = context;
    work->stream_id = stream_id;
    work->may_block = action != NULL && action->task.may_block;
    return work;
}

void work_run_after(struct work *work, struct work *earlier)
{
    if (earlier != NULL && !earlier->is_done) {
        earlier->references++;
        list_append(&work->after, earlier);
    }
}

void work_release(struct work *work)
{
    if (work != NULL && --work->references == 0) {
        free(work);
    }
}

void work_hold(struct work **holder, struct work *work)
{
    if (work != NULL) {
        work->references++;
    }
    work_release(*holder);
    *holder = work;
}

/* Of several dependencies, the one that was issued last. */
struct work *work_obstacle(const struct work *work)
{
    struct work *latest = NULL;
    if (!queue_has_dispatched(work->ahead)) {
        return work->ahead;
    }
    for (size_t i = 0; i < work->after.count; i++) {
        struct work *earlier = work->after.items[i];
        if (!earlier->is_done && (latest == NULL || earlier->sequence > latest->sequence)) {
            latest = earlier;
        }
    }
    return latest;
}

static bool is_ready(const struct work *work)
{
    return work_obstacle(work) == NULL;
}

static void finish(struct work *work)
{
    *(work->older != NULL ? &work->older->newer : &oldest) = work->newer;
    *(work->newer != NULL ? &work->newer->older : &newest) = work->older;
    pending_count--;
    may_block_count -= work->may_block;
    work->is_done = true;
    work->finish_seconds = sim_seconds();
    for (size_t i = 0; i < work->after.count; i++) {
        work_release(work->after.items[i]);
    }
    list_clear(&work->after);
    work_hold(&work->ahead, NULL);
    action_release(work->action);
    work->action = NULL;
    work_release(work);
}

static void watch_in_background(void);

static void note_blocked(struct work *work)
{
    if (!work->is_started) {
        work->is_started = true;
        work->start_seconds = sim_seconds();
    }
    /* Nothing says beforehand that a kernel will spin. */
    if (!work->may_block) {
        work->may_block = true;
        watch_in_background();
    }
}

/* Runs work that has no obstacle. False when it is blocked; if true it may be freed. */
static bool step(struct work *work)
{
    CUresult result = execute_step(work);
    if (result == CUDA_ERROR_NOT_READY) {
        note_blocked(work);
        return false;
    }
    if (work->context->sticky_error == CUDA_SUCCESS) {
        work->context->sticky_error = result;
    }
    finish(work);
    return true;
}

/* Whether blocked work has done all that the next in its queue needs of it. */
static bool is_just_dispatched(const struct work *work, const struct work *next)
{
    return next->ahead == work && work_obstacle(next) != work;
}

/*
 * Runs the target and only what it depends on, always taking the branch that was issued last: a
 * consumer then runs before any producer it did not wait for. Returns the work that blocks it.
 */
static struct work *run_lazily(struct work *target)
{
    static struct list path;
    path.count = 0;
    list_append(&path, target);
    while (path.count > 0) {
        struct work *work = path.items[path.count - 1];
        struct work *obstacle = work_obstacle(work);
        if (obstacle != NULL) {
            list_append(&path, obstacle);
        } else if (step(work) ||
                   (path.count > 1 && is_just_dispatched(work, path.items[path.count - 2]))) {
            path.count--;
        } else {
            return work;
        }
    }
    return NULL;
}

/* One pass is enough, since work depends only on older work. */
static void run_all_ready(void)
{
    struct work *next = NULL;
    for (struct work *work = oldest; work != NULL; work = next) {
        next = work->newer;
        if (is_ready(work)) {
            step(work);
        }
    }
}

static size_t random_below(size_t limit)
{
    static uint64_t draws;
    return sim_scramble(sim_scramble(settings()->seed) + draws++) % limit;
}

/* False when nothing could finish. */
static bool run_one_at_random(void)
{
    static struct list ready;
    ready.count = 0;
    for (struct work *work = oldest; work != NULL; work = work->newer) {
        if (is_ready(work)) {
            list_append(&ready, work);
        }
    }
    size_t first = ready.count > 0 ? random_below(ready.count) : 0;
    for (size_t i = 0; i < ready.count; i++) {
        if (step(ready.items[(first + i) % ready.count])) {
            return true;
        }
    }
    return false;
}

static bool is_needed_outside(const struct work *work)
{
    if (!work->may_block) {
        return false;
    }
    const struct sim_task *task = &work->action->task;
    return work->is_started || (task->is_awaited != NULL && task->is_awaited(task->data));
}

/* Carries on with blocked work, and starts whatever a peer is waiting for. */
static void serve_others(void)
{
    if (settings()->schedule == SCHEDULE_EAGER) {
        run_all_ready();
        return;
    }
    struct work *work = oldest;
    while (work != NULL) {
        bool has_finished = is_needed_outside(work) && run_lazily(work) == NULL;
        work = has_finished ? oldest : work->newer;
    }
}

static void *serve_in_background(void *unused)
{
    pthread_mutex_lock(&driver_lock);
    while (!is_exiting) {
        if (may_block_count == 0) {
            pthread_cond_wait(&has_blocking_work, &driver_lock);
            continue;
        }
        serve_others();
        queue_report_stall(oldest);
        pthread_mutex_unlock(&driver_lock);
        sim_pause(PATIENCE_SECONDS);
        pthread_mutex_lock(&driver_lock);
    }
    pthread_mutex_unlock(&driver_lock);
    return unused;
}

/* Work still pending at exit is dropped: the memory and code it uses are about to go. */
static void stop_thread(void)
{
    if (has_thread) {
        pthread_mutex_lock(&driver_lock);
        is_exiting = true;
        pthread_mutex_unlock(&driver_lock);
    }
}

void schedule_forget_thread(void)
{
    has_thread = false;
}

static void watch_in_background(void)
{
    may_block_count++;
    if (!has_thread) {
        has_thread = true;
        sim_start_thread(serve_in_background, NULL);
        atexit(stop_thread);
    }
    pthread_cond_signal(&has_blocking_work);
}

void schedule_issue(struct work *work)
{
    queue_take_turn(work);
    work->references++;
    work->sequence = ++last_sequence;
    work->older = newest;
    *(newest != NULL ? &newest->newer : &oldest) = work;
    newest = work;
    pending_count++;
    if (work->may_block) {
        watch_in_background();
    }

    if (settings()->schedule == SCHEDULE_EAGER) {
        run_all_ready();
    } else if (settings()->schedule == SCHEDULE_SEEDED && random_below(BURST_ODDS) == 0) {
        size_t burst = 1 + random_below(LONGEST_BURST);
        while (burst > 0 && run_one_at_random()) {
            burst--;
        }
    } else if (pending_count > MAX_PENDING) {
        step(oldest);
    }
}

/* Goes as far towards the target as it can without waiting. True if lazily stuck on a peer. */
static bool advance(struct work *target)
{
    if (settings()->schedule == SCHEDULE_SEEDED) {
        while (!target->is_done && run_one_at_random()) {
        }
    } else if (settings()->schedule == SCHEDULE_EAGER) {
        run_all_ready();
    } else {
        const struct work *blocked = run_lazily(target);
        return blocked != NULL && blocked->action->task.is_awaited != NULL;
    }
    return false;
}

static bool is_done(const struct work *work)
{
    return work->is_done;
}

static void wait_until(bool (*is_over)(const struct work *), struct work *work)
{
    double start = sim_seconds();
    work->references++;
    while (!is_over(work)) {
        double patience = advance(work) ? PATIENCE_WITH_PEERS_SECONDS : PATIENCE_SECONDS;
        if (is_over(work)) {
            break;
        }
        double waited = sim_seconds() - start;
        serve_others();
        if (waited > patience) {
            run_all_ready();
        }
        pthread_mutex_unlock(&driver_lock);
        sim_pause(waited);
        pthread_mutex_lock(&driver_lock);
    }
    work_release(work);
}

CUresult schedule_wait(struct work *work)
{
    struct context *context = work->context;
    wait_until(is_done, work);
    return context->sticky_error;
}

void schedule_wait_for_dispatch(struct work *work)
{
    wait_until(queue_has_dispatched, work);
}

void work_run_after_context(struct work *work, const struct context *context)
{
    for (struct work *earlier = newest; earlier != NULL; earlier = earlier->older) {
        if (context_covers(context, earlier->context)) {
            work_run_after(work, earlier);
        }
    }
}

CUresult schedule_drain(struct context *context)
{
    uint64_t last = last_sequence;
    struct work *work = newest;
    while (work != NULL) {
        if (context_covers(context, work->context) && work->sequence <= last) {
            schedule_wait(work);
            work = newest;
        } else {
            work = work->older;
        }
    }
    return context->sticky_error;
}

static bool has_polled_enough(struct work *work)
{
    work->polls++;
    work->idle_polls = work->sequence_at_poll == last_sequence ? work->idle_polls + 1 : 1;
    work->sequence_at_poll = last_sequence;
    return work->idle_polls >= IDLE_POLLS_BEFORE_PROGRESS || work->polls >= POLLS_BEFORE_PROGRESS;
}

bool schedule_poll(struct work *work)
{
    if (work == NULL) {
        return true;
    }
    if (!work->is_done && has_polled_enough(work)) {
        bool waits_for_peer = advance(work);
        /* Nothing says which work will unblock a wait on memory, so a poll tries it all. */
        if (!work->is_done && !waits_for_peer) {
            run_all_ready();
        }
    }
    return work->is_done;
}

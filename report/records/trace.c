#include "report/records/trace.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#include "common/base/deadline.h"
#include "common/base/heap.h"
#include "common/base/options.h"
#include "common/base/step_list.h"
#include "common/results/coverage.h"
#include "report/log/budget.h"
#include "report/log/record.h"
#include "report/records/describe.h"
#include "report/records/log_findings.h"

enum {
    QUEUE_BYTE_LIMIT = 64 << 20,
    BATCH_MILLISECONDS = 100,
    LOCK_WAIT_MILLISECONDS = 2000
};

struct queue {
    struct op_summary **ops;
    size_t count;
    size_t capacity;
    size_t bytes;
    uint64_t lost_count;
    uint32_t first_lost_step;
    uint32_t last_lost_step;
};

static const char *steps;
static uint32_t last_step; /* 0: none */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct queue waiting;

/* The writer's own: ops whose module had no path yet, which get until the next batch. */
static struct queue unnamed;

void trace_begin(void)
{
    const char *list = option_from_environment(OPTION_TRACE);
    steps = list != NULL ? heap_copy_string(list) : NULL;
    last_step = option_number_from_environment(OPTION_STOP_AFTER);
}

/* A job that is stopped has begun one more step, which would compare as a different one. */
bool trace_wants(uint32_t step)
{
    return steps != NULL && (last_step == 0 || step <= last_step) && step_list_has(steps, step);
}

static void push(struct queue *queue, struct op_summary *summary)
{
    queue->ops = (struct op_summary **)heap_make_room(
        (void *)queue->ops, queue->count, &queue->capacity, sizeof(struct op_summary *));
    queue->ops[queue->count++] = summary;
    queue->bytes += sizeof(*summary) + summary->tensor_count * sizeof(summary->tensors[0]);
}

static void count_loss(uint32_t step)
{
    if (waiting.lost_count++ == 0 || step < waiting.first_lost_step) {
        waiting.first_lost_step = step;
    }
    waiting.last_lost_step = (uint32_t)max_u64(waiting.last_lost_step, step);
    coverage_add(MISSED_TRACE_OPS, 1);
}

void trace_add(struct op_summary *summary)
{
    pthread_mutex_lock(&lock);
    if (waiting.bytes < QUEUE_BYTE_LIMIT) {
        push(&waiting, summary_hold(summary));
    } else {
        count_loss(summary->label.step);
    }
    pthread_mutex_unlock(&lock);
}

bool trace_is_due(void)
{
    const int64_t thousand = 1000;
    static int64_t next;
    if (steps == NULL) {
        return false;
    }
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    int64_t now = time.tv_sec * thousand + time.tv_nsec / (thousand * thousand);
    if (now < next) {
        return false;
    }
    next = now + BATCH_MILLISECONDS;
    return true;
}

/* Bounded: exit may have been called from a signal handler that interrupted the lock's holder. */
static struct queue take_waiting(void)
{
    struct queue taken = {0};
    struct timespec deadline = deadline_in(LOCK_WAIT_MILLISECONDS);
    if (pthread_mutex_timedlock(&lock, &deadline) == 0) {
        taken = waiting;
        waiting = (struct queue){0};
        pthread_mutex_unlock(&lock);
    }
    return taken;
}

static void write_queue(const struct queue *queue, bool may_wait)
{
    for (size_t i = 0; i < queue->count; i++) {
        if (may_wait && awaits_path(&queue->ops[i]->label.scope)) {
            push(&unnamed, queue->ops[i]);
            continue;
        }
        struct described_op op = describe_op(queue->ops[i]);
        log_op(&op);
        summary_release(queue->ops[i]);
    }
    heap_free((void *)queue->ops);
}

static void log_losses(const struct queue *queue)
{
    struct text line = record_begin("lost_ops");
    record_add_number(&line, "count", (int64_t)queue->lost_count);
    record_add_number(&line, "first_step", queue->first_lost_step);
    record_add_number(&line, "last_step", queue->last_lost_step);
    record_end(&line);
}

void trace_write(bool is_final)
{
    uint64_t bytes_before = log_cost().bytes;
    write_queue(&unnamed, false);
    unnamed = (struct queue){0};
    struct queue taken = take_waiting();
    write_queue(&taken, !is_final);
    if (taken.lost_count != 0) {
        log_losses(&taken);
    }
    record_flush();
    if (log_cost().bytes != bytes_before) {
        log_flush();
        budget_forgive();
    }
}

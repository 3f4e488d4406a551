#include "reducers/findings/trace_queue.h"

#include <pthread.h>

#include "common/base/deadline.h"
#include "common/base/options.h"
#include "common/base/step_list.h"
#include "common/model/progress.h"
#include "common/results/coverage.h"

enum {
    QUEUE_BYTE_LIMIT = 64 << 20,
    LOCK_WAIT_MILLISECONDS = 2000
};

static const char *steps;
static uint32_t last_step; /* 0: none */
static struct step_window asked_steps;
static atomic_bool was_asked;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct trace_queue waiting;

void trace_begin(void)
{
    const char *list = option_from_environment(OPTION_TRACE);
    steps = list != NULL ? heap_copy_string(list) : NULL;
    last_step = option_number_from_environment(OPTION_STOP_AFTER);
}

void trace_turn_up(struct step_span span)
{
    was_asked = true;
    step_window_set(&asked_steps, span);
}

bool trace_is_on(void)
{
    return steps != NULL || was_asked;
}

/* Every op asks, and the list is text. */
static bool is_listed(uint32_t number)
{
    static _Atomic struct answer {
        _Alignas(uint64_t) uint32_t number;
        bool is_known;
        bool is_listed;
    } last;
    struct answer answer = atomic_load_explicit(&last, memory_order_relaxed);
    if (!answer.is_known || answer.number != number) {
        answer = (struct answer){number, true, step_list_has(steps, number)};
        atomic_store_explicit(&last, answer, memory_order_relaxed);
    }
    return answer.is_listed;
}

/* A job that is stopped has begun one more step, which would compare as a different one. */
bool trace_wants(uint32_t step)
{
    return ((steps != NULL && is_listed(step_number(step))) ||
            step_window_has(&asked_steps, step)) &&
           (last_step == 0 || step_number(step) <= last_step);
}

void trace_queue_push(struct trace_queue *queue, struct op_summary *summary)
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
        trace_queue_push(&waiting, summary_hold(summary));
    } else {
        count_loss(summary->label.step);
    }
    pthread_mutex_unlock(&lock);
}

/* Bounded: exit may have been called from a signal handler that interrupted the lock's holder. */
struct trace_queue trace_take(void)
{
    struct trace_queue taken = {0};
    struct timespec deadline = deadline_in(LOCK_WAIT_MILLISECONDS);
    if (pthread_mutex_timedlock(&lock, &deadline) == 0) {
        taken = waiting;
        waiting = (struct trace_queue){0};
        pthread_mutex_unlock(&lock);
    }
    return taken;
}

#include "report/records/trace.h"

#include "common/model/progress.h"
#include "common/system/system.h"
#include "reducers/findings/trace_queue.h"
#include "report/log/budget.h"
#include "report/log/record.h"
#include "report/records/describe.h"
#include "report/records/log_findings.h"

enum {
    BATCH_MILLISECONDS = 100
};

/* The writer's own: ops whose module had no path yet, which get until the next batch. */
static struct trace_queue unnamed;

bool trace_is_due(void)
{
    static int64_t next;
    int64_t now = milliseconds_on(CLOCK_MONOTONIC);
    if (!trace_is_on() || now < next) {
        return false;
    }
    next = now + BATCH_MILLISECONDS;
    return true;
}

static void write_queue(const struct trace_queue *queue, bool may_wait)
{
    for (size_t i = 0; i < queue->count; i++) {
        if (may_wait && awaits_path(&queue->ops[i]->label.scope)) {
            trace_queue_push(&unnamed, queue->ops[i]);
            continue;
        }
        struct described_op op = describe_op(queue->ops[i]);
        log_op(&op);
        summary_release(queue->ops[i]);
    }
    heap_free((void *)queue->ops);
}

static void log_losses(const struct trace_queue *queue)
{
    struct text line = record_begin("lost_ops");
    record_add_number(&line, "count", (int64_t)queue->lost_count);
    record_add_number(&line, "first_step", step_number(queue->first_lost_step));
    record_add_number(&line, "last_step", step_number(queue->last_lost_step));
    record_end(&line);
}

void trace_write(bool is_final)
{
    uint64_t bytes_before = log_cost().bytes;
    write_queue(&unnamed, false);
    unnamed = (struct trace_queue){0};
    struct trace_queue taken = trace_take();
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

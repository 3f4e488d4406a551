/* The ops that wait to be written to the trace. It has a lock of its own, and does no I/O. */
#ifndef GUARD_TRACE_QUEUE_H
#define GUARD_TRACE_QUEUE_H

#include "common/model/step_window.h"
#include "common/results/summary.h"

struct trace_queue {
    struct op_summary **ops;
    size_t count;
    size_t capacity;
    size_t bytes;
    uint64_t lost_count;
    uint32_t first_lost_step;
    uint32_t last_lost_step;
};

void trace_begin(void);

/* These steps are traced as well. From any thread. */
void trace_turn_up(struct step_span span);

bool trace_is_on(void);
bool trace_wants(uint32_t step);

/* It takes a reference of its own. */
void trace_add(struct op_summary *summary);

/* The caller releases the ops and frees their array. */
struct trace_queue trace_take(void);
void trace_queue_push(struct trace_queue *queue, struct op_summary *summary);

#endif

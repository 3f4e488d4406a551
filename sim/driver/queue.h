/* The hardware's queues: how many launches they hold, and what sharing a single one does. */
#ifndef SIM_DRIVER_QUEUE_H
#define SIM_DRIVER_QUEUE_H

#include <stdbool.h>
#include <stddef.h>

struct stream;
struct work;

/* Launches that have been issued and not yet dispatched, oldest first. */
struct launch_queue {
    struct work *first;
    struct work *last;
    size_t count;
};

/* Whether the work has left its queue, so that what lies behind it can be dispatched. */
bool queue_has_dispatched(const struct work *work);

/* With a single connection, puts the work behind all that its context has issued. */
void queue_take_turn(struct work *work);
/* With a single connection, says once that work which has long been running holds up a stream. */
void queue_report_stall(const struct work *oldest);

/* Counts a launch that was just issued. Gives up the lock and waits if its queue is full. */
void queue_count_launch(struct stream *stream, struct work *work);
void queue_clear(struct launch_queue *queue);

#endif

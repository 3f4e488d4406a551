/* Pending work as a graph of dependencies, and the choice of what runs when. */
#ifndef SIM_DRIVER_SCHEDULE_H
#define SIM_DRIVER_SCHEDULE_H

#include "sim/driver/driver.h"

#include <stdatomic.h>

/* A task, shared between the graphs that captured it and the work that runs it. */
struct action {
    atomic_uint references;
    struct sim_task task;
};

/* One run of an action, or with no action a point that joins other work. */
struct work {
    unsigned references;
    struct action *action;
    struct context *context;
    uint64_t stream_id;
    struct list after;  /* the work that must finish first */
    struct work *ahead; /* in a single hardware queue: the work that must be dispatched first */
    struct work *next_launch; /* in its launch queue */
    uint64_t sequence;        /* order of issue */
    struct work *older;
    struct work *newer;
    unsigned polls;
    unsigned idle_polls; /* in a row, with nothing issued between them */
    uint64_t sequence_at_poll;
    bool may_block;
    bool is_started; /* its first step left it blocked */
    bool is_done;
    double start_seconds;
    double finish_seconds;

    /* Of a kernel that spins, between two of its steps. */
    struct ptx_run *run;
    struct touches *touches;
    bool is_planted;
};

struct action *action_create(const struct sim_task *task);
struct action *action_retain(struct action *action);
void action_release(struct action *action);

/* The caller owns a reference. Add dependencies, then issue it. */
struct work *work_create(struct context *context, uint64_t stream_id, struct action *action);
/* Does nothing when the earlier work is NULL or done. */
void work_run_after(struct work *work, struct work *earlier);
/* The same for all that has been issued in a context. */
void work_run_after_context(struct work *work, const struct context *context);
/* Moves a held reference to other work. Either may be NULL. */
void work_hold(struct work **holder, struct work *work);
void work_release(struct work *work);
/* Work that keeps this one from starting, or NULL. */
struct work *work_obstacle(const struct work *work);

void schedule_issue(struct work *work);
/* These two give up the lock while they wait, and return the context's sticky error. */
CUresult schedule_wait(struct work *work);
CUresult schedule_drain(struct context *context);
/* Waits like them, but only until the work has left its queue. */
void schedule_wait_for_dispatch(struct work *work);
/* Whether the work is done. Asking again and again makes it so. */
bool schedule_poll(struct work *work);
/* For the child of a fork, which has no background thread to stop at exit. */
void schedule_forget_thread(void);

#endif

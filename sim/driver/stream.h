/* Streams and events: what they add to the graph of pending work. */
#ifndef SIM_DRIVER_STREAM_H
#define SIM_DRIVER_STREAM_H

#include "sim/driver/schedule.h"

struct stream {
    struct handle handle;
    unsigned flags;
    int priority;
    bool is_destroyed;
    struct work *last;
    struct launch_queue launches;
    struct capture *capture;
    struct list frontier; /* while capturing: the nodes that the next one depends on */
};

struct event {
    struct handle handle;
    unsigned flags;
    struct work *work;   /* the last record, unless that was captured */
    uint64_t capture_id; /* the capture of the last record, or 0 */
    struct list frontier;
};

struct stream *stream_create(struct context *context, unsigned flags, int priority);
void stream_destroy(void *stream);
/* Frees the context's destroyed streams that have no work left. */
void streams_forget_destroyed(struct context *context);
bool stream_is_legacy(const struct stream *stream);

/* Resolves a handle, the special ones included. */
CUresult stream_find(CUstream handle, struct stream **stream);
/* The same, for calls that need the stream to belong to the current context. */
CUresult stream_find_current(CUstream handle, struct stream **stream);

/* Creates the stream's next work, ordered as the stream's rules say. */
struct work *stream_begin_work(struct stream *stream, struct action *action);
/* Issues that work and takes over the caller's reference. */
void stream_issue(struct stream *stream, struct work *work);

/* Enqueues or captures a task. Unless it is being captured, is_blocking waits for it too. */
CUresult stream_submit_task(struct stream *stream, const struct sim_task *task, bool is_blocking);
/* Work that changes no bytes, and only takes its place in the stream. */
CUresult stream_submit_empty(CUstream handle, const char *name);
CUresult step_nothing(void *unused);
CUresult stream_wait(struct stream *stream);

CUresult event_find(CUevent handle, struct event **event);
CUresult event_record(CUevent event, CUstream stream, unsigned flags);
void event_destroy(void *event);

#endif

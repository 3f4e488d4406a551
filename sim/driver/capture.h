/* Stream capture. */
#ifndef SIM_DRIVER_CAPTURE_H
#define SIM_DRIVER_CAPTURE_H

#include "sim/driver/graph.h"
#include "sim/driver/stream.h"

struct capture {
    uint64_t id;
    CUstreamCaptureMode mode;
    pthread_t thread;
    struct stream *origin;
    struct list streams;
    struct graph *graph;
    bool is_invalidated;
};

/* Each of these checks invalidates the captures that the call would break. */

/* For a call that enqueues on the stream. */
CUresult capture_check_use(struct stream *stream);
/* For a call that CUDA calls potentially unsafe, such as an allocation. */
CUresult capture_forbid_unsafe_call(void);
/* For a synchronisation or a query. */
CUresult capture_forbid_in_stream(struct stream *stream);
CUresult capture_forbid_in_event(const struct event *event);
CUresult capture_forbid_in_context(const struct context *context);

void capture_add_node(struct stream *stream, struct action *action);
/* For when the stream is capturing, or the event was captured, or both. */
CUresult capture_wait_event(struct stream *stream, const struct event *event);
/* event_nodes.c. Adds a node that will wait for the event, whatever its record is by then. */
CUresult event_node_capture_wait(struct stream *stream, struct event *event);
/* For a stream that is being destroyed. */
void capture_leave(struct stream *stream);

#endif

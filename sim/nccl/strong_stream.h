/*
 * The stream of a communicator's own that chains its launches, in and out of graphs. A capture
 * gets a stream for itself, and an event carries the order from one launch of a graph to the next.
 */
#ifndef SIM_NCCL_STRONG_STREAM_H
#define SIM_NCCL_STRONG_STREAM_H

#include "sim/client/client.h"

struct strong_stream {
    CUstream live;
    CUevent serial;
    bool was_captured;
    struct list captures;
};

/* What a stream is being captured into. The graph is NULL if it is not. */
struct capture {
    CUstream origin;
    CUgraph graph;
    cuuint64_t id;
};

CUresult capture_of(CUstream stream, struct capture *capture);

CUresult strong_stream_create(struct strong_stream *strong);
void strong_stream_destroy(struct strong_stream *strong);

/* These go around each launch. The stream is the one that stands for the chain meanwhile. */
CUresult strong_stream_acquire(struct strong_stream *strong, const struct capture *capture,
                               CUstream *stream);
/* Moves the chain on to an event that was recorded behind the launch. */
CUresult strong_stream_release(struct strong_stream *strong, const struct capture *capture,
                               CUstream stream, CUevent finished);

#endif

/* An NCCL operation that has been asked for but, inside a group, not yet issued. */
#ifndef GUARD_COLLECTIVE_H
#define GUARD_COLLECTIVE_H

#include "common/model/collective_call.h"
#include "interpose/callsite/place.h"

struct collective {
    const char *name;
    struct stamp stamp;
    struct round_call call;
    void *communicator;
    struct stream *stream;
    enum effect effect;
    enum dtype dtype;
    const struct race *race;
    struct view
        sent; /* only what this rank sends: the rest of an in-place buffer may be anything */
    struct view received;
};

struct collective_group {
    unsigned depth;
    struct collective *members;
    size_t count;
    size_t capacity;
    /* Its members in a capture, kept until NCCL has put their nodes in the graph. */
    struct captured_op *captured;
    bool is_capture_launched;
};

/* The thread's op, describing the collective. */
struct op *collective_op(const struct collective *collective);

/* Keeps work that a non-blocking communicator has yet to put on its stream. */
void collective_defer(const struct collective *collective);
uint64_t deferred_last_serial(void);

/* Forgets a communicator's work up to a serial, planning its scans if it is on its stream. */
void deferred_settle(const void *communicator, uint64_t last_serial, bool is_issued);

#endif

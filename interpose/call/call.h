/* One call through a wrapper. Its handler says beforehand what to do should the call succeed. */
#ifndef GUARD_CALL_H
#define GUARD_CALL_H

#include "interpose/core/hook.h"
#include "reducers/order/streams.h"

struct captured_op;
struct thread;

struct call {
    const struct hook *hook;
    any_function target;
    struct thread *thread;
    enum layer outer_layer;
    bool is_nested;
    int job_errno;
    int status;
    bool has_returned;
    /* The runtime makes its context current inside the call, so the handler may need a second go.
     */
    bool wants_second_go;

    void (*finish)(struct call *call);
    bool finishes_on_failure;
    struct stream *stream;
    bool holds_stream;
    bool scans_inputs_late;
    bool is_captured;
    struct captured_op *captured; /* the op that it adds to a capture, until that is closed */
    /* Events that a launch records itself, as its kernel starts and as that ends. */
    uint64_t event_ahead;
    uint64_t event_behind;

    /* Work that the host has passed when the call succeeds. */
    struct clock awaited;
    enum ordering awaited_ordering;
    enum ordering blocks_host; /* whether that includes the op of this very call */

    /* For the finishing function. */
    const void *result;
    uint64_t subject;
    uint64_t amount;
    int variety;
};

/* A real function of the library that the call goes to, or NULL. */
#define SIBLING(call, function) \
    ((__typeof__(function) *)hook_sibling((call)->hook, (call)->target, #function))

/* False: the call is not ours to handle, and must only be forwarded. */
bool call_enter(struct call *call, const struct hook *hook, any_function target,
                const void *caller);
void call_forward(const struct call *call);

/* True: run the handler again. */
bool call_returned(struct call *call, int status);
void call_leave(struct call *call);

/* Whether a library that we have wrapped is making this call for its own purposes. */
static inline bool call_is_nested(const struct call *call)
{
    return call->is_nested;
}

/* Should the call succeed all the same, the guard has missed its work, and gives up. */
void call_note_failed_query(struct call *call, const char *function);

/* Lets the driver's wrappers handle what this runtime call does. */
void call_leave_to_driver(struct call *call);

/* Sets call->stream. False when there is no such stream, or its work is being captured. */
bool call_find_stream(struct call *call, void *handle);

/* Keeps other threads off call->stream until the call has been dealt with. */
void call_hold_stream(struct call *call);

#endif

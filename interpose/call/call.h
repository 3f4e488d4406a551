/* One call through a wrapper. Its handler runs before the real call, and may ask to run again. */
#ifndef GUARD_CALL_H
#define GUARD_CALL_H

#include "interpose/core/emit.h"
#include "interpose/core/hook.h"

struct thread;

enum second_go {
    SECOND_GO_NEVER,
    SECOND_GO_ON_SUCCESS,
    SECOND_GO_ALWAYS
};

struct call {
    const struct hook *hook;
    any_function target;
    struct thread *thread;
    enum layer outer_layer;
    bool is_nested;
    int job_errno;
    int status;
    bool has_returned;
    enum second_go second_go;

    struct stream *stream;
    bool holds_stream;
    bool is_captured;
    struct captured_op *captured; /* the op that it adds to a capture, until that is closed */
    struct awaited awaited;
    enum ordering blocks_host; /* how surely its own op is over when it returns */
    const char *failed_query;

    void (*finish)(struct call *call); /* runs last, whatever the status */
    struct event event;                /* what is left to tell; set only along with `finish` */
};

/* A real function of the library that the call goes to, or NULL. */
#define SIBLING(call, function) \
    ((__typeof__(function) *)hook_sibling((call)->hook, (call)->target, #function))

/* Of the innermost call that this thread is handling. */
extern HANDLER_LOCAL enum layer current_layer;

/* Whether a call is only a part of that one, as the runtime's calls of the driver are. */
static inline bool call_is_passed_on(const struct hook *hook)
{
    return hook->layer != LAYER_NONE &&
           (current_layer == LAYER_CUDA || current_layer == hook->layer);
}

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

/* For a handler that needs the call's results. Before the call, these ask for a second go. */
bool call_has_succeeded(struct call *call);
bool call_has_returned(struct call *call);

/* Tells the engine of an event now. */
void call_emit(struct call *call, struct event *event);

/* Tells it should the call succeed. */
void call_emit_on_success(struct call *call, struct event event);

/* Tells of the call's event now, and again with the outcome, which another finish may wrap. */
void call_announce(struct call *call);
void call_emit_outcome(struct call *call);

/* Notes what the host will have passed, should the call succeed. */
void call_await(struct call *call, struct host_wait wait);

/* Should the call succeed all the same, the guard has missed its work, and gives up. */
void call_note_failed_query(struct call *call, const char *function);

/* Lets the driver's wrappers handle what this runtime call does. */
void call_leave_to_driver(struct call *call);

/* Sets call->stream. False when there is no such stream, or its work is being captured. */
bool call_find_stream(struct call *call, void *handle);

/* Keeps other threads off call->stream until the call has been dealt with. */
void call_hold_stream(struct call *call);

#endif

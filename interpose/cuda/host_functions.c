#include "interpose/cuda/host_functions.h"

#include <errno.h>

#include "common/base/escape.h"
#include "common/base/heap.h"

typedef void host_function(void *data);
typedef void stream_callback(void *stream, int status, void *data);

struct relay {
    struct awaited awaited;
    any_function function;
    void *data;
};

static void discard(struct relay *relay)
{
    clock_free(&relay->awaited.work);
    heap_free(relay);
}

/* This runs on the driver's thread, where no CUDA call may be made. */
static struct relay arrive(struct relay *relay)
{
    int job_errno = errno;
    struct relay job = {.function = relay->function, .data = relay->data};
    if (guard_is_running()) {
        ESCAPABLE(emit(&(struct event){EVENT_HOST_WAIT, .awaited = &relay->awaited}));
    }
    discard(relay);
    errno = job_errno;
    return job;
}

static void relay_function(void *relay)
{
    struct relay job = arrive(relay);
    ((host_function *)job.function)(job.data);
}

static void relay_callback(void *stream, int status, void *relay)
{
    struct relay job = arrive(relay);
    ((stream_callback *)job.function)(stream, status, job.data);
}

/* False if the job's function goes in as it is. A captured one does, since it runs many times. */
static bool plan_relay(struct call *call, void *stream, any_function function, void **data)
{
    if (call->second_go == SECOND_GO_ALWAYS) {
        /* After a call that succeeded, the relay may already have run and be gone. */
        if (call->status != 0) {
            discard(*data);
        }
        return false;
    }
    if (function == NULL || call_is_nested(call) || !call_find_stream(call, stream)) {
        return false;
    }
    call_hold_stream(call);
    emit(&(struct event){EVENT_SYNC, .sync = {SYNC_ACT, .stream = call->stream}});
    struct host_wait wait = {WAITER_IS_WOKEN, .stream = call->stream};
    if (call->has_returned) {
        /* Too late to learn when it runs, so it is taken to have run. */
        call_await(call, wait);
        return false;
    }
    struct relay *relay = HEAP_NEW(struct relay);
    *relay = (struct relay){.function = function, .data = *data};
    emit(&(struct event){EVENT_HOST_WAIT, BEFORE_CALL, .awaited = &relay->awaited,
                         .host_wait = wait});
    *data = relay;
    call->second_go = SECOND_GO_ALWAYS;
    return true;
}

void on_host_function(struct call *call, void *stream, void (**function)(void *), void **data)
{
    if (plan_relay(call, stream, (any_function)*function, data)) {
        *function = relay_function;
    }
}

any_function on_stream_callback(struct call *call, void *stream, any_function callback, void **data)
{
    return plan_relay(call, stream, callback, data) ? (any_function)relay_callback : callback;
}

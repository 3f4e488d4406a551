#include "interpose/cuda/host_functions.h"

#include <errno.h>

#include "common/base/escape.h"
#include "common/base/heap.h"
#include "interpose/call/lifecycle.h"
#include "interpose/host/access.h"

typedef void host_function(void *data);
typedef void stream_callback(void *stream, int status, void *data);

struct relay {
    struct clock work;
    any_function function;
    void *data;
};

static void discard(struct relay *relay)
{
    clock_free(&relay->work);
    heap_free(relay);
}

static void pass(const struct clock *work)
{
    reducers_lock();
    host_pass(work, ORDERED_IN_PRACTICE);
    host_access_release_awaited();
    reducers_unlock();
}

/* This runs on the driver's thread, where no CUDA call may be made. */
static struct relay arrive(struct relay *relay)
{
    int job_errno = errno;
    struct relay job = {.function = relay->function, .data = relay->data};
    if (guard_is_running()) {
        ESCAPABLE(pass(&relay->work));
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

/* After a call that succeeded, the relay may already have run and be gone. */
static void discard_if_refused(struct call *call)
{
    if (call->status != 0) {
        discard((struct relay *)call->subject);
    }
}

/* False if the job's function goes in as it is. A captured one does, since it runs many times. */
static bool plan_relay(struct call *call, void *stream, any_function function, void **data)
{
    if (function == NULL || call_is_nested(call) || !call_find_stream(call, stream)) {
        return false;
    }
    call_hold_stream(call);
    struct clock work = {0};
    reducers_lock();
    stream_advance(call->stream);
    note_work_of_stream(call->stream, &work);
    reducers_unlock();
    if (call->has_returned) {
        /* Too late to learn when it runs, so it is taken to have run. */
        clock_join(&call->awaited, &work);
        clock_free(&work);
        call->awaited_ordering = ORDERED_IN_PRACTICE;
        return false;
    }
    struct relay *relay = HEAP_NEW(struct relay);
    *relay = (struct relay){work, function, *data};
    *data = relay;
    call->subject = (uintptr_t)relay;
    call->finish = discard_if_refused;
    call->finishes_on_failure = true;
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

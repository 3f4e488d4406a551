#include "interpose/call/call.h"

#include <errno.h>
#include <string.h>

#include "common/base/message.h"
#include "common/base/text.h"
#include "common/loader/driver_failure.h"
#include "common/loader/loaded.h"
#include "interpose/call/captured_ops.h"
#include "interpose/call/device_faults.h"
#include "interpose/call/handles.h"
#include "interpose/core/thread.h"

#define EXECUTABLE_CALLS "cuGraphExec"
#define INSTANTIATIONS "cuGraphInstantiate"

enum {
    STREAM_WAIT_MILLISECONDS = 100
};

HANDLER_LOCAL enum layer current_layer;

/* Empty unless the caller is NCCL's own library. One that is linked into another has no bounds. */
SLOW_PATH static struct range nccl_code_around(const void *caller)
{
    static const char PREFIX[] = "libnccl";
    struct loaded_object object;
    bool is_nccl = loaded_object_at((uintptr_t)caller, &object) &&
                   strncmp(basename(object.path), PREFIX, strlen(PREFIX)) == 0;
    return is_nccl ? object.range : (struct range){0};
}

/* A non-blocking communicator launches from such a thread, for a call that has been recorded. */
static bool is_on_nccls_own_thread(struct thread *thread, const void *caller)
{
    if (thread->has_issued_work) {
        return false;
    }
    if (!thread->has_called) {
        thread->has_called = true;
        thread->nccl_code = nccl_code_around(caller);
    }
    return range_holds(thread->nccl_code, (uintptr_t)caller);
}

/* These are handled even after the guard has given up: an update must repeat the scan nodes. */
SLOW_PATH static bool changes_executable(const struct hook *hook)
{
    return strncmp(hook->name, EXECUTABLE_CALLS, strlen(EXECUTABLE_CALLS)) == 0 ||
           strncmp(hook->name, INSTANTIATIONS, strlen(INSTANTIATIONS)) == 0;
}

HOT_PATH bool call_enter(struct call *call, const struct hook *hook, any_function target,
                         const void *caller)
{
    if (!guard_is_enabled() && !(guard_has_failed() && changes_executable(hook))) {
        return false;
    }
    if (call_is_passed_on(hook)) {
        return false;
    }
    int job_errno = errno;
    struct thread *thread = this_thread();
    memset(call, 0, offsetof(struct call, event));
    call->hook = hook;
    call->target = target;
    call->thread = thread;
    call->outer_layer = current_layer;
    call->is_nested = is_on_nccls_own_thread(thread, caller) || current_layer != LAYER_NONE;
    call->job_errno = job_errno;
    call->awaited.work = thread->spare_clock;
    thread->spare_clock = (struct clock){0};
    current_layer = hook->layer;
    return true;
}

HOT_PATH void call_forward(const struct call *call)
{
    engine_await_catch_up();
    errno = call->job_errno;
}

HOT_PATH bool call_returned(struct call *call, int status)
{
    call->job_errno = errno;
    call->status = status;
    call->has_returned = true;
    if (status != 0 && call->hook->layer == LAYER_CUDA) {
        driver_note_jobs_status(status);
    }
    return call->second_go == SECOND_GO_ALWAYS ||
           (status == 0 && call->second_go == SECOND_GO_ON_SUCCESS);
}

static void keep_for_next_wait(struct thread *thread, struct clock *clock)
{
    if (thread->spare_clock.ticks != NULL) {
        clock_free(&thread->spare_clock); /* a nested call's */
    }
    clock_clear(clock);
    thread->spare_clock = *clock;
}

bool call_has_succeeded(struct call *call)
{
    call->second_go = SECOND_GO_ON_SUCCESS;
    return call->has_returned;
}

bool call_has_returned(struct call *call)
{
    call->second_go = SECOND_GO_ALWAYS;
    return call->has_returned;
}

void call_emit(struct call *call, struct event *event)
{
    event->is_nested = call->is_nested;
    event->awaited = &call->awaited;
    emit(event);
}

HOT_PATH void call_emit_outcome(struct call *call)
{
    call->event.when = call->status == 0 ? AFTER_SUCCESS : AFTER_FAILURE;
    call_emit(call, &call->event);
}

static void emit_if_succeeded(struct call *call)
{
    if (call->status == 0) {
        call_emit_outcome(call);
    }
}

void call_emit_on_success(struct call *call, struct event event)
{
    call->event = event;
    call->finish = emit_if_succeeded;
}

void call_announce(struct call *call)
{
    call->event.when = BEFORE_CALL;
    call_emit(call, &call->event);
    call->finish = call_emit_outcome;
}

void call_await(struct call *call, struct host_wait wait)
{
    call_emit(call, &(struct event){EVENT_HOST_WAIT, BEFORE_CALL, .host_wait = wait});
}

SLOW_PATH static void give_up_on_missed_call(const struct call *call)
{
    char storage[FAILURE_SIZE];
    struct text failure = TEXT_IN(storage);
    text_add(&failure, "%s failed before %s", call->failed_query, call->hook->name);
    give_up(storage);
}

HOT_PATH void call_leave(struct call *call)
{
    INVARIANT(!call->holds_stream || call->stream->issue_lock.is_held);
    bool has_succeeded = call->status == 0;
    if (has_succeeded && call->failed_query != NULL) {
        give_up_on_missed_call(call);
    }
    if (call->finish != NULL) {
        call->finish(call);
    }
    if (call->captured != NULL) {
        captured_op_end(call->captured, has_succeeded);
    }
    if (call->holds_stream) {
        lock_release(&call->stream->issue_lock);
    }
    if (has_succeeded && call->awaited.ordering != UNORDERED) {
        call_emit(call, &(struct event){.kind = EVENT_HOST_WAIT});
    }
    if (!has_succeeded && call->outer_layer == LAYER_NONE) {
        tell_of_any_fault(call);
    }
    keep_for_next_wait(call->thread, &call->awaited.work);
    current_layer = call->outer_layer;
    errno = call->job_errno;
}

void call_note_failed_query(struct call *call, const char *function)
{
    if (!call_is_nested(call)) {
        call->failed_query = function;
    }
}

void call_leave_to_driver(struct call *call)
{
    current_layer = call->outer_layer;
}

bool call_find_stream(struct call *call, void *handle)
{
    call->stream = stream_for_handle(handle, call->hook->is_per_thread, &call->is_captured);
    if (call->stream == NULL && !call->is_captured) {
        /* The runtime makes its context current inside the call. */
        call->second_go = SECOND_GO_ON_SUCCESS;
    }
    return call->stream != NULL;
}

/* Bounded: the holder may be blocked in the driver until this very thread gets further. */
void call_hold_stream(struct call *call)
{
    if (!call_is_nested(call)) {
        call->holds_stream = lock_take_within(&call->stream->issue_lock, STREAM_WAIT_MILLISECONDS);
    }
}

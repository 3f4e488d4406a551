#include "interpose/call/call.h"

#include <errno.h>
#include <string.h>

#include "common/base/message.h"
#include "common/base/text.h"
#include "common/loader/driver_failure.h"
#include "common/loader/loaded.h"
#include "interpose/call/handles.h"
#include "interpose/call/lifecycle.h"
#include "interpose/call/scans.h"
#include "interpose/core/thread.h"
#include "interpose/graphs/executables.h"
#include "interpose/graphs/recording.h"
#include "interpose/host/access.h"
#include "reducers/scan/held.h"
#include "reducers/scan/queue.h"

enum {
    STREAM_WAIT_MILLISECONDS = 100
};

/* Empty unless the caller is NCCL's own library. One that is linked into another has no bounds. */
static struct range nccl_code_around(const void *caller)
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

bool call_enter(struct call *call, const struct hook *hook, any_function target, const void *caller)
{
    if (!guard_is_enabled() && !(guard_has_failed() && executables_must_see(hook))) {
        return false;
    }
    int job_errno = errno;
    struct thread *thread = this_thread();
    if (thread->layer == LAYER_CUDA || thread->layer == hook->layer) {
        return false;
    }
    *call = (struct call){
        .hook = hook,
        .target = target,
        .thread = thread,
        .outer_layer = thread->layer,
        .is_nested = is_on_nccls_own_thread(thread, caller) || thread->layer != LAYER_NONE,
        .job_errno = job_errno,
        .awaited = thread->spare_clock,
    };
    thread->spare_clock = (struct clock){0};
    thread->layer = hook->layer;
    return true;
}

void call_forward(const struct call *call)
{
    scans_await_catch_up();
    errno = call->job_errno;
}

bool call_returned(struct call *call, int status)
{
    call->job_errno = errno;
    call->status = status;
    call->has_returned = true;
    if (status != 0 && call->hook->layer == LAYER_CUDA) {
        driver_note_if_sticky(status);
    }
    return status == 0 && call->wants_second_go;
}

static void keep_for_next_wait(struct thread *thread, struct clock *clock)
{
    if (thread->spare_clock.ticks != NULL) {
        clock_free(&thread->spare_clock); /* a nested call's */
    }
    clock_clear(clock);
    thread->spare_clock = *clock;
}

void call_leave(struct call *call)
{
    if (call->finish != NULL && (call->status == 0 || call->finishes_on_failure)) {
        call->finish(call);
    }
    if (call->captured != NULL) {
        captured_op_drop(call->captured);
    }
    if (call->holds_stream) {
        lock_release(&call->stream->issue_lock);
    }
    if (call->status == 0 && call->awaited_ordering != UNORDERED) {
        reducers_lock();
        host_pass(&call->awaited, call->awaited_ordering);
        host_access_release_awaited();
        if (scans_are_held() && call->awaited_ordering == ORDERED && !call_is_nested(call)) {
            reducers_unlock();
            scans_catch_up();
            reducers_lock();
        }
        /* The job may act on what it waited for at once, even by exiting without clean-up. */
        scan_queue_drain();
        reducers_unlock();
    }
    keep_for_next_wait(call->thread, &call->awaited);
    call->thread->layer = call->outer_layer;
    errno = call->job_errno;
}

static void give_up_on_missed_call(struct call *call)
{
    char storage[FAILURE_SIZE];
    struct text failure = TEXT_IN(storage);
    text_add(&failure, "%s failed before %s", (const char *)call->result, call->hook->name);
    give_up(storage);
}

void call_note_failed_query(struct call *call, const char *function)
{
    if (!call_is_nested(call)) {
        call->result = function;
        call->finish = give_up_on_missed_call;
    }
}

void call_leave_to_driver(struct call *call)
{
    call->thread->layer = call->outer_layer;
}

bool call_find_stream(struct call *call, void *handle)
{
    call->stream = stream_for_handle(handle, call->hook->is_per_thread, &call->is_captured);
    call->wants_second_go = call->stream == NULL && !call->is_captured;
    return call->stream != NULL;
}

/* Bounded: the holder may be blocked in the driver until this very thread gets further. */
void call_hold_stream(struct call *call)
{
    if (!call_is_nested(call)) {
        call->holds_stream = lock_take_within(&call->stream->issue_lock, STREAM_WAIT_MILLISECONDS);
    }
}

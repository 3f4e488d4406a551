#include "interpose/cuda/syncs.h"

#include "interpose/call/handles.h"
#include "interpose/callsite/place.h"
#include "interpose/torch/query_source.h"

static void plan(struct call *call, enum sync_action action, const void *event,
                 const struct context *context)
{
    call_emit_on_success(
        call, (struct event){EVENT_SYNC,
                             .sync = {action, (uintptr_t)event, call->stream, .context = context}});
}

static bool plan_on_stream(struct call *call, enum sync_action action, const void *event,
                           void *stream)
{
    if (!call_find_stream(call, stream)) {
        return false;
    }
    call_hold_stream(call);
    plan(call, action, event, NULL);
    return true;
}

void on_context_event(struct call *call, enum sync_action action, void *handle, const void *event)
{
    const struct context *context = context_for_handle(handle);
    if (context != NULL) {
        plan(call, action, event, context);
    }
}

void on_event_record(struct call *call, void *event, void *stream, bool is_external)
{
    if (plan_on_stream(call, SYNC_RECORD, event, stream)) {
        query_source_note_record((uintptr_t)event);
    } else if (is_external) {
        plan(call, SYNC_RECORD_UNSEEN, event, NULL);
    }
}

void on_event_record_node(struct call *call, void *event)
{
    if (!call_is_nested(call)) {
        emit(&(struct event){EVENT_SYNC,
                             .sync = {SYNC_RECORD_UNSEEN, .cuda_event = (uintptr_t)event}});
    }
}

void on_stream_wait_event(struct call *call, void *stream, void *event)
{
    plan_on_stream(call, SYNC_WAIT, event, stream);
}

void on_event_import(struct call *call, const void *event)
{
    if (call_has_succeeded(call)) {
        plan(call, SYNC_IMPORT, *(void *const *)event, NULL);
    }
}

void on_stream_wait_value(struct call *call, void *stream)
{
    if (!call_is_nested(call)) {
        plan_on_stream(call, SYNC_WAIT_FOR_UNSEEN, NULL, stream);
    }
}

/* Before the call: afterwards another thread may already have been given the same handle. */
void on_event_destroy(struct call *call, void *event)
{
    call_emit(call,
              &(struct event){EVENT_SYNC, .sync = {SYNC_DESTROY, .cuda_event = (uintptr_t)event}});
}

void on_stream_destroy(struct call *call, void *stream)
{
    uint64_t key = 0;
    if (stream_key_of(stream, &key)) {
        call_emit_on_success(call,
                             (struct event){EVENT_LIFETIME, .lifetime = {STREAM_ENDS, .key = key}});
    }
}

void on_host_wait_event(struct call *call, void *event, enum waiter waiter)
{
    if (waiter == WAITER_QUERIES) {
        /* A library polls its events to recycle its own memory. */
        waiter = call_is_nested(call) ? WAITER_IS_LIBRARY : query_source();
    }
    call_await(call, (struct host_wait){waiter, .is_for_cuda_event = true,
                                        .cuda_event = (uintptr_t)event});
}

void on_host_wait_stream(struct call *call, void *stream, enum waiter waiter)
{
    if (call_find_stream(call, stream)) {
        bool wants_site = waiter == WAITER_SYNCHRONISES && engine_wants_site_of_wait(call->stream);
        call_await(call, (struct host_wait){waiter, .stream = call->stream,
                                            .site = wants_site ? site_here() : NULL});
    }
}

void on_host_wait_context(struct call *call, void *handle)
{
    const struct context *context = context_for_handle(handle);
    if (context != NULL) {
        call_await(call, (struct host_wait){WAITER_SYNCHRONISES, .context = context});
    } else {
        call->second_go = SECOND_GO_ON_SUCCESS;
    }
}

void on_elapsed_time(struct call *call, void *start, void *end)
{
    on_host_wait_event(call, start, WAITER_QUERIES);
    on_host_wait_event(call, end, WAITER_QUERIES);
}

void on_stream_write_value(struct call *call, void *stream)
{
    plan_on_stream(call, call_is_nested(call) ? SYNC_ACT : SYNC_WRITE_WORD, NULL, stream);
}

void on_stream_action(struct call *call, void *stream)
{
    plan_on_stream(call, SYNC_ACT, NULL, stream);
}

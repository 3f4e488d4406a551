#include "interpose/cuda/syncs.h"

#include <string.h>

#include "interpose/call/handles.h"
#include "interpose/call/lifecycle.h"
#include "interpose/torch/query_source.h"
#include "reducers/order/events.h"
#include "reducers/order/order.h"

/* What a call does to the clocks once it has succeeded. */
enum change {
    RECORD,
    RECORD_UNSEEN,
    RECORD_CONTEXT,
    WAIT,
    WAIT_IN_CONTEXT,
    WAIT_FOR_UNSEEN,
    IMPORT,
    ACT,
};

static void apply_change(struct call *call)
{
    reducers_lock();
    switch ((enum change)call->variety) {
    case RECORD:
        event_record(call->subject, call->stream);
        break;
    case IMPORT:
        memcpy(&call->subject, call->result, sizeof(call->subject));
        event_mark_imported(call->subject);
        break;
    case RECORD_UNSEEN:
        event_mark_unseen(call->subject);
        break;
    case RECORD_CONTEXT:
        event_record_context(call->subject, call->result);
        break;
    case WAIT:
        event_wait(call->subject, call->stream,
                   call_is_nested(call) ? WAIT_OF_LIBRARY : WAIT_OF_JOB);
        break;
    case WAIT_IN_CONTEXT:
        event_wait_in_context(call->subject, call->result);
        break;
    case ACT:
        stream_advance(call->stream);
        break;
    case WAIT_FOR_UNSEEN:
        stream_wait_for_unseen(call->stream);
        break;
    }
    reducers_unlock();
}

static void plan(struct call *call, enum change change, const void *event)
{
    call->variety = change;
    call->subject = (uintptr_t)event;
    call->finish = apply_change;
}

static bool plan_on_stream(struct call *call, enum change change, const void *event, void *stream)
{
    if (!call_find_stream(call, stream)) {
        return false;
    }
    call_hold_stream(call);
    plan(call, change, event);
    return true;
}

static void plan_on_context(struct call *call, enum change change, const void *event, void *context)
{
    call->result = context_for_handle(context);
    if (call->result != NULL) {
        plan(call, change, event);
    }
}

void on_event_record(struct call *call, void *event, void *stream, bool is_external)
{
    if (plan_on_stream(call, RECORD, event, stream)) {
        housekeeping_note_record((uintptr_t)event);
    } else if (is_external) {
        plan(call, RECORD_UNSEEN, event);
    }
}

void on_event_record_node(struct call *call, void *event)
{
    if (!call_is_nested(call)) {
        reducers_lock();
        event_mark_unseen((uintptr_t)event);
        reducers_unlock();
    }
}

void on_stream_wait_event(struct call *call, void *stream, void *event)
{
    plan_on_stream(call, WAIT, event, stream);
}

void on_context_record_event(struct call *call, void *context, void *event)
{
    plan_on_context(call, RECORD_CONTEXT, event, context);
}

void on_context_wait_event(struct call *call, void *context, void *event)
{
    plan_on_context(call, WAIT_IN_CONTEXT, event, context);
}

void on_event_import(struct call *call, const void *event)
{
    plan(call, IMPORT, NULL);
    call->result = event;
}

void on_stream_wait_value(struct call *call, void *stream)
{
    if (!call_is_nested(call)) {
        plan_on_stream(call, WAIT_FOR_UNSEEN, NULL, stream);
    }
}

/* Before the call: afterwards another thread may already have been given the same handle. */
void on_event_destroy(struct call *call, void *event)
{
    (void)call;
    reducers_lock();
    event_destroy((uintptr_t)event);
    reducers_unlock();
}

static void forget_stream(struct call *call)
{
    stream_forget(call->subject);
}

void on_stream_destroy(struct call *call, void *stream)
{
    if (stream_key_of(stream, &call->subject)) {
        call->finish = forget_stream;
    }
}

/* The wait is taken to cover all work so far, which may hide races with it. */
static void count_work_behind_unseen_event(struct call *call)
{
    reducers_lock();
    order_count_as_dropped(&call->awaited);
    reducers_unlock();
}

void on_host_wait_event(struct call *call, void *event, enum ordering ordering)
{
    reducers_lock();
    note_work_of_event((uintptr_t)event, &call->awaited);
    if (event_is_unseen((uintptr_t)event)) {
        call->finish = count_work_behind_unseen_event;
    }
    reducers_unlock();
    if (ordering != ORDERED) {
        /* A library polls its events to recycle its own memory. */
        ordering = call_is_nested(call) ? ORDERED_FOR_REUSE
                                        : housekeeping_worth_of_query((uintptr_t)event);
    }
    call->awaited_ordering = ordering;
}

void on_host_wait_stream(struct call *call, void *stream, enum ordering ordering)
{
    if (call_find_stream(call, stream)) {
        reducers_lock();
        note_work_of_stream(call->stream, &call->awaited);
        reducers_unlock();
        call->awaited_ordering = ordering;
    }
}

void on_host_wait_context(struct call *call, void *handle)
{
    const struct context *context = context_for_handle(handle);
    call->wants_second_go = context == NULL;
    if (context != NULL) {
        reducers_lock();
        note_work_of_context(context, &call->awaited);
        reducers_unlock();
        call->awaited_ordering = ORDERED;
    }
}

void on_elapsed_time(struct call *call, void *start, void *end)
{
    on_host_wait_event(call, start, ORDERED_BY_LUCK);
    on_host_wait_event(call, end, ORDERED_BY_LUCK);
}

void on_stream_action(struct call *call, void *stream)
{
    plan_on_stream(call, ACT, NULL, stream);
}

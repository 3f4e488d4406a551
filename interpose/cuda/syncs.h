/* Handlers for events, waits and other calls that order work without touching memory. */
#ifndef GUARD_SYNCS_H
#define GUARD_SYNCS_H

#include "interpose/call/call.h"

/* An external record in a capture is made anew by each replay, unseen. */
void on_event_record(struct call *call, void *event, void *stream, bool is_external);
void on_event_record_node(struct call *call, void *event);
void on_stream_wait_event(struct call *call, void *stream, void *event);
void on_context_event(struct call *call, enum sync_action action, void *handle, const void *event);
void on_event_destroy(struct call *call, void *event);
void on_stream_destroy(struct call *call, void *stream);

/* After the call, `event` holds an event that another process may record. */
void on_event_import(struct call *call, const void *event);
void on_stream_wait_value(struct call *call, void *stream);
void on_stream_write_value(struct call *call, void *stream);

void on_host_wait_event(struct call *call, void *event, enum waiter waiter);
void on_host_wait_stream(struct call *call, void *stream, enum waiter waiter);
void on_host_wait_context(struct call *call, void *context);

/* It succeeds only once both events have happened, so it is a query of each. */
void on_elapsed_time(struct call *call, void *start, void *end);

/* Work with no accesses to check. On the legacy stream it still stands between blocking streams. */
void on_stream_action(struct call *call, void *stream);

#endif

/*
 * Handlers for host functions. One may wake a host thread, which then knows that the stream's
 * earlier work is done. That holds only from when it runs, so the guard puts one of its own in
 * front.
 */
#ifndef GUARD_HOST_FUNCTIONS_H
#define GUARD_HOST_FUNCTIONS_H

#include "interpose/call/call.h"

void on_host_function(struct call *call, void *stream, void (**function)(void *), void **data);

/* Returns the callback to enqueue. */
any_function on_stream_callback(struct call *call, void *stream, any_function callback,
                                void **data);

#endif

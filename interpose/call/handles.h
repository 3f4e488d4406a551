/* From CUDA's handles, which get reused, to the engine's contexts and streams. */
#ifndef GUARD_HANDLES_H
#define GUARD_HANDLES_H

#include "common/model/stream.h"

enum {
    RECENT_STREAMS = 64
};

struct recent_stream {
    uint64_t id;
    struct stream *stream;
};

/* What one thread has looked up, which it can find again without the lock. No id is used twice. */
struct recent_streams {
    struct recent_stream legacy; /* these two by their context's id */
    struct recent_stream per_thread;
    struct recent_stream created[RECENT_STREAMS];
};

/* NULL stands for the thread's current context. The first context seen starts the guard. */
struct context *context_for_handle(void *handle);

/* Before a context is destroyed, or with NULL before a device is reset. */
void on_context_end(void *handle);

/* The context handle that stands for a green context, or NULL. */
void *handle_of_green_context(void *green);

/* The handle, or for NULL that of the default stream which it stands for. */
void *stream_named_by(void *handle, bool null_is_per_thread);

/* NULL if the handle names no stream yet, or one whose work is being captured. */
struct stream *stream_for_handle(void *handle, bool null_is_per_thread, bool *is_captured);

/* The key to forget a stream by, to be taken before it is destroyed. */
bool stream_key_of(void *handle, uint64_t *key);

#endif

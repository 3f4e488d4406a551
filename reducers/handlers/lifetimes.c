/* Contexts and streams, by the keys that the wrappers know them by. */
#include "common/containers/table.h"
#include "reducers/handlers/handlers.h"
#include "reducers/order/host_transfers.h"
#include "reducers/scan/held.h"
#include "reducers/scan/queue.h"

static struct table contexts_by_handle;
static struct table streams_by_key;
static bool has_ended_context; /* and made none since */

struct context *known_context(void *handle, uint64_t key)
{
    struct context *context = table_get(&contexts_by_handle, (uintptr_t)handle);
    return context != NULL && context->id == key ? context : NULL;
}

struct stream *known_stream(uint64_t key)
{
    return table_get(&streams_by_key, key);
}

/* Of the legacy kind, because that uses up no number in the reports. */
struct stream *own_stream_in(struct context *context, void *handle)
{
    static struct table streams;
    struct stream *stream = table_get(&streams, (uintptr_t)context);
    if (stream == NULL) {
        stream = stream_create(context, STREAM_LEGACY, handle);
        table_put(&streams, (uintptr_t)context, stream);
    }
    return stream;
}

static void begin_context(struct lifetime *life)
{
    struct context *old = table_get(&contexts_by_handle, (uintptr_t)life->handle);
    life->is_new = old == NULL || old->id != life->key;
    /* The same handle with another key: the device was reset, or the context destroyed. */
    if (life->is_new && old != NULL) {
        held_scans_drop_in(RANGE_OF_EVERYTHING);
        scan_queue_abandon(old);
    }
    if (life->is_new && (old != NULL || has_ended_context)) {
        has_ended_context = false;
        device_fault_is_over();
    }
    life->context = life->is_new ? context_create(life->handle, life->key, life->device) : old;
    table_put(&contexts_by_handle, (uintptr_t)life->handle, life->context);
}

static void end_context(void *handle)
{
    host_transfers_forget(RANGE_OF_EVERYTHING);
    held_scans_drop_in(RANGE_OF_EVERYTHING);
    has_ended_context = true;
    struct context *context = table_get(&contexts_by_handle, (uintptr_t)handle);
    if (context != NULL) {
        context->is_destroyed = true;
    }
}

void handle_lifetime(struct event *event)
{
    struct lifetime *life = &event->lifetime;
    switch (life->action) {
    case CONTEXT_BEGINS:
        begin_context(life);
        break;
    case CONTEXT_ENDS:
        end_context(life->handle);
        break;
    case STREAM_BEGINS:
        life->stream = known_stream(life->key);
        if (life->stream == NULL) {
            life->stream = stream_create(life->context, life->stream_kind, life->handle);
            table_put(&streams_by_key, life->key, life->stream);
        }
        break;
    case STREAM_ENDS:
        if (known_stream(life->key) != NULL) {
            stream_destroy(table_remove(&streams_by_key, life->key));
        }
        break;
    }
}

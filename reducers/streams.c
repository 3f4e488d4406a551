#include "reducers/streams.h"

#include "common/heap.h"
#include "common/table.h"

struct event {
    struct clock clock;
    bool is_imported;         /* another process may record it at any time */
    bool is_recorded_unseen;  /* by a graph or a kernel, since its last record that was seen */
    bool may_be_in_graph;     /* so any launch of a graph may record it again */
    uint64_t launches_before; /* of graphs, at its last record that was seen */
    bool is_for_reuse;
    bool has_stream;
    struct stream_label stream;
};

static struct stream **streams;
static size_t stream_count;
static size_t stream_capacity;
static struct table events;
static struct clock host_clock;
static uint64_t host_version;
static uint64_t graph_launches;
static bool has_several_devices;

struct context *context_create(void *handle, uint64_t id, int device)
{
    static int first_device = -1;
    if (first_device < 0) {
        first_device = device;
    }
    has_several_devices = has_several_devices || device != first_device;

    struct context *context = HEAP_NEW(struct context);
    context->handle = handle;
    context->id = id;
    context->device = device;
    return context;
}

struct stream *stream_in_lane(uint32_t lane)
{
    return lane < stream_count ? streams[lane] : NULL;
}

/* What it only waited for counts too, since synchronising its device would cover that. */
static bool is_finished(const struct stream *stream)
{
    for (uint32_t lane = 0; lane < stream->clock.size; lane++) {
        if (host_has_passed(clock_last(&stream->clock, lane)) != ORDERED) {
            return false;
        }
    }
    return stream->oldest_scan == NULL;
}

/* Clocks would grow without end in a job that keeps making streams, so finished lanes are reused.
 */
static struct stream *stream_with_free_lane(void)
{
    for (size_t lane = 0; lane < stream_count; lane++) {
        struct stream *old = streams[lane];
        if (old->is_destroyed && is_finished(old)) {
            /* Ticks go on from where they were, so that old moments stay in the past. */
            clock_clear(&old->clock);
            clock_join(&old->clock, &host_clock, ORDERED);
            return old;
        }
    }
    struct stream *stream = HEAP_NEW(struct stream);
    stream->lane = (uint32_t)stream_count;
    pthread_mutex_init(&stream->issue_lock, NULL);
    streams = heap_make_room(streams, stream_count, &stream_capacity, sizeof(struct stream *));
    streams[stream_count++] = stream;
    return stream;
}

struct stream *stream_create(struct context *context, enum stream_kind kind, void *handle)
{
    static uint32_t numbered;
    struct stream *stream = stream_with_free_lane();
    stream->handle = handle;
    stream->context = context;
    stream->label = (struct stream_label){
        .kind = kind,
        .number = kind == STREAM_LEGACY ? 0 : ++numbered,
        .device = context->device,
    };
    stream->is_destroyed = false;
    stream->has_unseen_order = false;
    stream->has_waited = false;
    stream->last_kernel = NULL;
    return stream;
}

void stream_destroy(struct stream *stream)
{
    stream->is_destroyed = true;
}

/* Whatever is issued comes after what the host has waited for, and obeys the legacy stream. */
static void begin_action(struct stream *stream)
{
    if (stream->host_version_seen != host_version) {
        stream->host_version_seen = host_version;
        clock_join(&stream->clock, &host_clock, ORDERED);
    }
    if (stream->label.kind == STREAM_LEGACY) {
        clock_join(&stream->clock, &stream->context->blocking_work, ORDERED);
    } else if (stream->label.kind != STREAM_NON_BLOCKING) {
        clock_join(&stream->clock, &stream->context->legacy_work, ORDERED);
    }
}

static void end_action(struct stream *stream)
{
    if (stream->label.kind == STREAM_LEGACY) {
        clock_join(&stream->context->legacy_work, &stream->clock, ORDERED);
    } else if (stream->label.kind != STREAM_NON_BLOCKING) {
        clock_join(&stream->context->blocking_work, &stream->clock, ORDERED);
    }
}

struct moment stream_advance(struct stream *stream)
{
    begin_action(stream);
    struct moment moment = clock_tick(&stream->clock, stream->lane);
    end_action(stream);
    return moment;
}

/* What it waits for may be anything issued so far, or something yet to be issued. */
void stream_wait_for_unseen(struct stream *stream)
{
    note_work_of_context(NULL, &stream->clock);
    stream_advance(stream);
    stream->has_unseen_order = true;
}

void stream_describe(struct stream_label label, struct text *text)
{
    if (label.branch != 0) {
        text_add(text, "branch %u of a graph on ", label.branch + 1);
    }
    if (label.kind == STREAM_LEGACY) {
        text_add(text, "the default stream");
    } else {
        const char *prefix = label.kind == STREAM_PER_THREAD ? "per-thread " : "";
        text_add(text, "%sstream %u", prefix, label.number);
    }
    if (has_several_devices) {
        text_add(text, " of GPU %d", label.device);
    }
}

static struct event *event_for(uint64_t key)
{
    struct event *event = table_get(&events, key);
    if (event == NULL) {
        event = HEAP_NEW(struct event);
        table_put(&events, key, event);
    }
    return event;
}

static bool is_unseen(const struct event *event)
{
    return event->is_imported || event->is_recorded_unseen ||
           (event->may_be_in_graph && event->launches_before != graph_launches);
}

/* A record replaces all that the event stood for. */
static struct event *event_to_record(uint64_t key)
{
    struct event *event = event_for(key);
    clock_clear(&event->clock);
    event->is_for_reuse = false;
    event->is_recorded_unseen = false;
    event->launches_before = graph_launches;
    return event;
}

void event_record(uint64_t key, struct stream *stream)
{
    struct event *event = event_to_record(key);
    begin_action(stream);
    end_action(stream);
    clock_join(&event->clock, &stream->clock, ORDERED);
    event->has_stream = true;
    event->stream = stream->label;
}

void event_record_context(uint64_t key, const struct context *context)
{
    struct event *event = event_to_record(key);
    note_work_of_context(context, &event->clock);
    event->has_stream = false;
}

void event_wait(uint64_t key, struct stream *stream, enum wait_owner owner)
{
    /* With nothing to wait for, it is still an action that the legacy stream's rules apply to. */
    static const struct event NEVER_RECORDED;
    const struct event *event = table_get(&events, key);
    if (event == NULL) {
        event = &NEVER_RECORDED;
    }
    if (is_unseen(event)) {
        stream_wait_for_unseen(stream);
        return;
    }
    begin_action(stream);
    clock_join(&stream->clock, &event->clock, ORDERED);
    end_action(stream);
    bool is_elsewhere = event->stream.number != stream->label.number ||
                        event->stream.device != stream->label.device;
    if (owner == WAIT_OF_JOB && event->has_stream && is_elsewhere) {
        stream->has_waited = true;
        stream->last_waited_for = event->stream;
    }
}

/* Streams that the context gets later must wait too; only the host's clock reaches those. */
void event_wait_in_context(uint64_t key, const struct context *context)
{
    struct clock work = {0};
    note_work_of_event(key, &work);
    host_pass(&work, ORDERED_IN_PRACTICE);
    clock_free(&work);
    for (size_t lane = 0; lane < stream_count; lane++) {
        if (streams[lane]->context == context) {
            event_wait(key, streams[lane], WAIT_OF_JOB);
        }
    }
}

void event_mark_unseen(uint64_t key)
{
    struct event *event = event_for(key);
    event->is_recorded_unseen = true;
    event->may_be_in_graph = true;
}

void event_mark_imported(uint64_t key)
{
    event_for(key)->is_imported = true;
}

void events_note_graph_launch(void)
{
    graph_launches++;
}

bool event_is_unseen(uint64_t key)
{
    const struct event *event = table_get(&events, key);
    return event != NULL && is_unseen(event);
}

void event_mark_for_reuse(uint64_t key)
{
    event_for(key)->is_for_reuse = true;
}

bool event_is_for_reuse(uint64_t key)
{
    const struct event *event = table_get(&events, key);
    return event != NULL && event->is_for_reuse;
}

void event_destroy(uint64_t key)
{
    struct event *event = table_remove(&events, key);
    if (event != NULL) {
        clock_free(&event->clock);
        heap_free(event);
    }
}

void note_work_of_stream(struct stream *stream, struct clock *work)
{
    clock_join(work, &stream->clock, ORDERED);
    if (stream->label.kind == STREAM_LEGACY) {
        clock_join(work, &stream->context->blocking_work, ORDERED);
    }
}

void note_work_of_event(uint64_t key, struct clock *work)
{
    const struct event *event = table_get(&events, key);
    if (event != NULL && is_unseen(event)) {
        note_work_of_context(NULL, work);
    } else if (event != NULL) {
        clock_join(work, &event->clock, ORDERED);
    }
}

/* NULL stands for every context. */
void note_work_of_context(const struct context *context, struct clock *work)
{
    for (size_t lane = 0; lane < stream_count; lane++) {
        if (context == NULL || streams[lane]->context == context) {
            clock_join(work, &streams[lane]->clock, ORDERED);
        }
    }
}

void host_pass(const struct clock *work, enum ordering how)
{
    clock_join(&host_clock, work, how);
    host_version++;
    for (size_t lane = 0; lane < stream_count; lane++) {
        struct stream *stream = streams[lane];
        if (stream->has_unseen_order &&
            host_has_passed(clock_last(&stream->clock, stream->lane)) != UNORDERED) {
            stream->has_unseen_order = false;
            note_work_of_context(NULL, &host_clock);
        }
    }
}

enum ordering host_has_passed(struct moment moment)
{
    return clock_has_passed(&host_clock, moment);
}

struct op_label label_of(const struct op *op)
{
    return (struct op_label){op->name, op->site, op->scope, op->stream->label, op->step};
}

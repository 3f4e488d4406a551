#include "reducers/order/cuda_events.h"

#include "common/base/heap.h"
#include "common/containers/table.h"
#include "common/results/coverage.h"

/* Among many streams each event's clock is wide, so they share a limit. Narrow ones are exempt. */
enum {
    CLOCK_WORD_LIMIT = 2 << 20,
    NARROW_CLOCK = 16
};

struct cuda_event {
    struct clock clock;
    /* With no room for a clock, it takes in later work too: that of its stream, or else all. */
    bool is_inexact;
    const struct stream *source;
    bool is_imported;         /* another process may record it at any time */
    bool is_recorded_unseen;  /* by a graph, since its last record that was seen */
    bool may_be_in_graph;     /* so any launch of a graph may record it again */
    uint64_t launches_before; /* of graphs, at its last record that was seen */
    bool is_for_reuse;
    bool is_untied;
    bool has_stream;
    struct stream_label stream;
};

static struct table events;
static uint64_t graph_launches;
static size_t clock_words;

static struct cuda_event *event_for(uint64_t key)
{
    struct cuda_event *event = table_get(&events, key);
    if (event == NULL) {
        event = HEAP_NEW(struct cuda_event);
        table_put(&events, key, event);
    }
    return event;
}

static bool is_unseen(const struct cuda_event *event)
{
    return event->is_imported || event->is_recorded_unseen ||
           (event->may_be_in_graph && event->launches_before != graph_launches);
}

/* A record replaces all that the event stood for. */
static struct cuda_event *event_to_record(uint64_t key)
{
    struct cuda_event *event = event_for(key);
    clock_clear(&event->clock);
    event->is_for_reuse = false;
    event->is_untied = false;
    event->is_recorded_unseen = false;
    event->launches_before = graph_launches;
    return event;
}

static void keep_work(struct cuda_event *event, const struct clock *work,
                      const struct stream *source)
{
    uint32_t old_capacity = event->clock.capacity;
    event->source = source;
    event->is_inexact = work->size > max_u64(old_capacity, NARROW_CLOCK) &&
                        clock_words + work->size > CLOCK_WORD_LIMIT;
    if (event->is_inexact) {
        coverage_add(MISSED_EVENTS, 1);
        return;
    }
    clock_join(&event->clock, work);
    clock_words += event->clock.capacity - old_capacity;
}

/* It lasts until the next call. */
static const struct clock *work_of_context(const struct context *context)
{
    static struct clock work;
    clock_clear(&work);
    note_work_of_context(context, &work);
    return &work;
}

static const struct clock *work_of(const struct cuda_event *event)
{
    if (!event->is_inexact) {
        return &event->clock;
    }
    return event->source != NULL ? &event->source->clock : work_of_context(NULL);
}

void event_record(uint64_t key, struct stream *stream)
{
    struct cuda_event *event = event_to_record(key);
    stream_act(stream, NULL);
    keep_work(event, &stream->clock, stream);
    event->has_stream = true;
    event->stream = stream->label;
}

void event_record_context(uint64_t key, const struct context *context)
{
    struct cuda_event *event = event_to_record(key);
    keep_work(event, work_of_context(context), NULL);
    event->has_stream = false;
}

void event_wait(uint64_t key, struct stream *stream, enum wait_owner owner)
{
    /* With nothing to wait for, it is still an action that the legacy stream's rules apply to. */
    static const struct cuda_event NEVER_RECORDED;
    const struct cuda_event *event = table_get(&events, key);
    if (event == NULL) {
        event = &NEVER_RECORDED;
    }
    if (is_unseen(event)) {
        stream_wait_for_unseen(stream);
        return;
    }
    stream_act(stream, work_of(event));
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
    struct stream *stream = NULL;
    for (uint32_t lane = 0; (stream = stream_in_lane(lane)) != NULL; lane++) {
        if (context_covers(context, stream->context)) {
            event_wait(key, stream, WAIT_OF_JOB);
        }
    }
}

void event_mark_unseen(uint64_t key)
{
    struct cuda_event *event = event_for(key);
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
    const struct cuda_event *event = table_get(&events, key);
    return event != NULL && is_unseen(event);
}

void event_mark_for_reuse(uint64_t key)
{
    event_for(key)->is_for_reuse = true;
}

bool event_is_for_reuse(uint64_t key)
{
    const struct cuda_event *event = table_get(&events, key);
    return event != NULL && event->is_for_reuse;
}

void event_mark_untied(uint64_t key)
{
    event_for(key)->is_untied = true;
}

bool event_is_untied(uint64_t key)
{
    const struct cuda_event *event = table_get(&events, key);
    return event != NULL && event->is_untied;
}

void event_destroy(uint64_t key)
{
    struct cuda_event *event = table_remove(&events, key);
    if (event != NULL) {
        clock_words -= event->clock.capacity;
        clock_free(&event->clock);
        heap_free(event);
    }
}

void note_work_of_event(uint64_t key, struct clock *work)
{
    const struct cuda_event *event = table_get(&events, key);
    if (event != NULL && is_unseen(event)) {
        note_work_of_context(NULL, work);
    } else if (event != NULL) {
        clock_join(work, work_of(event));
    }
}

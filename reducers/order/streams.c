#include "reducers/order/streams.h"

#include "common/base/heap.h"
#include "common/results/coverage.h"
#include "common/results/vitals.h"
#include "reducers/order/unseen_waits.h"

/*
 * Each clock has a word for each lane, so lanes are limited. Later streams share a few more. Those
 * in one lane seem to run in the order of issue, which may hide races but cannot make one.
 */
enum {
    OWN_LANES = 1024,
    SHARED_LANES = 256
};

static struct stream **streams;
READ_MOSTLY static _Atomic size_t stream_count;
static size_t stream_capacity;
static size_t destroyed_count;
/* For each strength, what the host has passed at least that surely. No stream repeats it. */
static struct clock host_clocks[ORDERED + 1];
/* What had been issued when an unseen wait last ended, and so may be what that waited for. */
static struct clock maybe_awaited;

struct context *context_create(void *handle, uint64_t id, int device)
{
    static int first_device = -1;
    if (first_device < 0) {
        first_device = device;
    }
    if (device != first_device) {
        vitals.has_several_devices = true;
    }

    struct context *context = HEAP_NEW_HOT(struct context);
    context->handle = handle;
    context->id = id;
    context->device = device;
    return context;
}

struct stream *stream_in_lane(uint32_t lane)
{
    return lane < stream_count ? streams[lane] : NULL;
}

bool streams_are_several(void)
{
    return stream_count > 1;
}

/* What it only waited for counts too, since synchronising its device would cover that. */
static bool is_finished(const struct stream *stream)
{
    /* Its own lane first, which mostly decides. */
    if (host_has_passed(clock_last(&stream->clock, stream->lane)) != ORDERED) {
        return false;
    }
    for (uint32_t lane = 0; lane < stream->clock.size; lane++) {
        if (host_has_passed(clock_last(&stream->clock, lane)) != ORDERED) {
            return false;
        }
    }
    return stream->oldest_scan == NULL;
}

/* The next stream in it seems to come after the last, which may hide races between the two. */
static struct stream *unfinished_lane(const struct context *context)
{
    static size_t lane;
    for (size_t tried = 0; tried < stream_count; tried++) {
        lane = (lane + 1) % stream_count;
        struct stream *old = streams[lane];
        if (old->is_destroyed && old->context == context && old->oldest_scan == NULL) {
            coverage_add(MISSED_HISTORY, 1);
            return old;
        }
    }
    return NULL;
}

static struct stream *add_stream(void)
{
    struct stream *stream = HEAP_NEW(struct stream);
    stream->lane = (uint32_t)stream_count;
    streams = heap_make_room(streams, stream_count, &stream_capacity, sizeof(struct stream *));
    streams[stream_count++] = stream;
    return stream;
}

/* A shared lane is listed as a stream that the job never gets. */
static struct stream *add_stream_to_shared_lane(struct context *context)
{
    while (stream_count < OWN_LANES + SHARED_LANES) {
        struct stream *lane = add_stream();
        lane->context = context;
        lane->label.kind = STREAM_NON_BLOCKING;
        clock_widen(&lane->clock, OWN_LANES + SHARED_LANES);
    }
    struct stream *stream = add_stream();
    stream->lane = OWN_LANES + stream->lane % SHARED_LANES;
    stream->clock = streams[stream->lane]->clock;
    return stream;
}

/* It keeps its clock, so that old moments stay in the past. */
static struct stream *reusable_stream(const struct context *context)
{
    for (size_t lane = 0; lane < stream_count; lane++) {
        struct stream *old = streams[lane];
        if (old->is_destroyed && is_finished(old)) {
            return old;
        }
    }
    return stream_count >= OWN_LANES ? unfinished_lane(context) : NULL;
}

static struct stream *stream_with_lane(struct context *context)
{
    struct stream *stream = destroyed_count > 0 ? reusable_stream(context) : NULL;
    if (stream != NULL) {
        destroyed_count--;
    } else {
        stream = stream_count < OWN_LANES ? add_stream() : add_stream_to_shared_lane(context);
    }
    coverage_add(MISSED_STREAMS, stream->lane >= OWN_LANES);
    return stream;
}

struct stream *stream_create(struct context *context, enum stream_kind kind, void *handle)
{
    static uint32_t numbered;
    struct stream *stream = stream_with_lane(context);
    stream->handle = handle;
    stream->context = context;
    stream->label = (struct stream_label){
        .kind = kind,
        .number = kind == STREAM_LEGACY ? 0 : ++numbered,
        .device = context->device,
    };
    stream->is_destroyed = false;
    stream->has_waited = false;
    stream->last_kernel = NULL;
    return stream;
}

void stream_destroy(struct stream *stream)
{
    destroyed_count += !stream->is_destroyed;
    stream->is_destroyed = true;
}

/* Whatever is issued obeys the legacy stream's rules. */
static void begin_action(struct stream *stream)
{
    if (stream->label.kind == STREAM_LEGACY) {
        clock_join(&stream->clock, &stream->context->blocking_work);
    } else if (stream->label.kind != STREAM_NON_BLOCKING) {
        clock_join(&stream->clock, &stream->context->legacy_work);
    }
}

static void end_action(struct stream *stream)
{
    if (stream->label.kind == STREAM_LEGACY) {
        clock_join(&stream->context->legacy_work, &stream->clock);
    } else if (stream->label.kind != STREAM_NON_BLOCKING) {
        clock_join(&stream->context->blocking_work, &stream->clock);
    }
}

void stream_act(struct stream *stream, const struct clock *awaited)
{
    begin_action(stream);
    if (awaited != NULL) {
        clock_join(&stream->clock, awaited);
    }
    end_action(stream);
}

struct moment stream_advance(struct stream *stream)
{
    INVARIANT(stream_in_lane(stream->lane) != NULL);
    begin_action(stream);
    struct moment moment = clock_tick(&stream->clock, stream->lane);
    end_action(stream);
    return moment;
}

void stream_wait_for_unseen(struct stream *stream)
{
    unseen_wait_open(stream_advance(stream));
}

void note_work_of_stream(struct stream *stream, struct clock *work)
{
    clock_join(work, &stream->clock);
    if (stream->label.kind == STREAM_LEGACY) {
        clock_join(work, &stream->context->blocking_work);
    }
}

/* NULL stands for every context. */
void note_work_of_context(const struct context *context, struct clock *work)
{
    for (size_t lane = 0; lane < stream_count; lane++) {
        const struct stream *stream = streams[lane];
        bool is_noted = stream->lane != lane && streams[stream->lane]->context == stream->context;
        if (!is_noted && (context == NULL || context_covers(context, stream->context))) {
            clock_join(work, &stream->clock);
        }
    }
}

static void pass_at_least(const struct clock *work, enum ordering how)
{
    for (enum ordering level = how; level > UNORDERED; level--) {
        clock_join(&host_clocks[level], work);
    }
}

void host_pass(const struct clock *work, enum ordering how)
{
    INVARIANT(how != UNORDERED);
    pass_at_least(work, how);
    if (unseen_waits_close(work)) {
        note_work_of_context(NULL, &maybe_awaited);
        pass_at_least(&maybe_awaited, ORDERED_IN_PRACTICE);
    }
}

bool host_may_have_passed(struct moment moment)
{
    return clock_has_passed(&maybe_awaited, moment);
}

enum ordering host_has_passed(struct moment moment)
{
    if (!clock_has_passed(&host_clocks[UNORDERED + 1], moment)) {
        return UNORDERED;
    }
    enum ordering level = ORDERED;
    while (level > UNORDERED && !clock_has_passed(&host_clocks[level], moment)) {
        level--;
    }
    return level;
}

#include "reducers/scan/held.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "common/coverage.h"
#include "reducers/scan/queue.h"

enum {
    /* Each op looks at them all. Only copies with no kernel among them make so many. */
    HELD_LIMIT = 1024,
    DECIMAL = 10
};

struct held_scan {
    struct value *value;
    const struct stream *stream;
    struct context *context;
    struct moment ready;
};

typedef bool (*held_test)(const struct held_scan *scan, const void *subject);

static struct held_scan held[HELD_LIMIT];
static atomic_size_t held_count;

/* The driver has read the variable by the time of the first op. */
bool streams_share_one_queue(void)
{
    static atomic_long connections = -1;
    if (connections < 0) {
        const char *text = getenv("CUDA_DEVICE_MAX_CONNECTIONS");
        connections = text != NULL ? labs(strtol(text, NULL, DECIMAL)) : 0;
    }
    return connections == 1;
}

bool scans_are_held(void)
{
    return atomic_load_explicit(&held_count, memory_order_relaxed) > 0;
}

void held_scans_add(const struct stream *stream, struct scan_list *requests)
{
    struct moment ready = clock_last(&stream->clock, stream->lane);
    bool has_skipped = false;
    for (size_t i = 0; i < requests->count; i++) {
        if (held_count == HELD_LIMIT) {
            scan_skip(requests->values[i]);
            has_skipped = true;
            continue;
        }
        held[held_count++] =
            (struct held_scan){requests->values[i], stream, stream->context, ready};
        coverage_add(MISSED_PENDING_SCANS, 1);
    }
    requests->count = 0;
    if (has_skipped) {
        lineage_advance_newcomers();
    }
}

/* With no list to put them on, they are skipped. */
static void take(held_test test, const void *subject, struct scan_list *requests)
{
    size_t count = held_count;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (!test(&held[i], subject)) {
            held[kept++] = held[i];
        } else if (requests != NULL) {
            scan_list_add(requests, held[i].value);
        } else {
            scan_skip(held[i].value);
        }
    }
    if (kept == count) {
        return;
    }
    held_count = kept;
    coverage_add(MISSED_PENDING_SCANS, -(int64_t)(count - kept));
    if (requests == NULL) {
        lineage_advance();
    }
}

static bool touches(const struct op *op, const struct view *view, enum direction direction)
{
    for (size_t i = 0; i < op->access_count; i++) {
        const struct access *access = &op->accesses[i];
        if (access->direction & direction && view_overlap(&access->view, view) != OVERLAP_NO) {
            return true;
        }
    }
    return false;
}

/* On another stream, only an op that uses the buffer keeps later writers behind the scan. */
static bool goes_ahead_of(const struct held_scan *scan, const void *subject)
{
    const struct op *op = subject;
    if (context_root(scan->context) != context_root(op->stream->context) ||
        stream_has_passed(op->stream, scan->ready) == UNORDERED) {
        return false;
    }
    return scan->stream == op->stream || op->may_write_anywhere || op->may_follow_pointers ||
           touches(op, &scan->value->view, UPDATES);
}

void held_scans_take_ahead_of(const struct op *op, struct scan_list *requests)
{
    if (scans_are_held()) {
        stream_act(op->stream, NULL); /* the op is about to wait as the legacy stream's rules say */
        take(goes_ahead_of, op, requests);
    }
}

/* Whether its latest op, if that has not ended, has nothing left to wait for. */
static bool has_started_all(const struct stream *stream)
{
    for (uint32_t lane = 0; lane < stream->clock.size; lane++) {
        struct moment awaited = clock_last(&stream->clock, lane);
        if (lane == stream->lane && awaited.tick > 0) {
            awaited.tick--;
        }
        if (host_has_passed(awaited) == UNORDERED) {
            return false;
        }
    }
    return true;
}

static bool queue_is_clear(const struct context *context)
{
    const struct stream *stream = NULL;
    for (uint32_t lane = 0; (stream = stream_in_lane(lane)) != NULL; lane++) {
        if (context_root(stream->context) == context_root(context) && !has_started_all(stream)) {
            return false;
        }
    }
    return true;
}

static bool is_ready_in(const struct held_scan *scan, const void *context)
{
    return scan->context == context && host_has_passed(scan->ready) != UNORDERED;
}

struct context *held_scans_take_unhindered(struct scan_list *requests)
{
    const struct context *hindered = NULL;
    for (size_t i = 0; i < held_count; i++) {
        struct context *context = held[i].context;
        if (context == hindered || !is_ready_in(&held[i], context)) {
            continue;
        }
        if (queue_is_clear(context)) {
            take(is_ready_in, context, requests);
            return context;
        }
        hindered = context;
    }
    return NULL;
}

static bool is_written_by(const struct held_scan *scan, const void *op)
{
    return touches(op, &scan->value->view, WRITES);
}

void held_scans_drop_written_by(const struct op *op)
{
    take(is_written_by, op, NULL);
}

static bool lies_in(const struct held_scan *scan, const void *range)
{
    return range_overlaps(view_range(&scan->value->view), *(const struct range *)range);
}

void held_scans_drop_in(struct range range)
{
    take(lies_in, &range, NULL);
}

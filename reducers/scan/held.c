#include "reducers/scan/held.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "common/results/coverage.h"
#include "reducers/order/unseen_waits.h"
#include "reducers/scan/queue.h"

enum {
    /* Each op looks at them all. Only copies with no kernel among them make so many. */
    HELD_LIMIT = 1024
};

struct held_scan {
    struct version *version;
    const struct stream *stream;
    struct context *context;
    struct moment ready;
};

typedef bool (*held_test)(const struct held_scan *scan, const void *subject);

static struct held_scan held[HELD_LIMIT];
READ_MOSTLY static atomic_size_t held_count;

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
    return held_count > 0;
}

void held_scans_add(const struct stream *stream, struct scan_list *requests)
{
    struct moment ready = clock_last(&stream->clock, stream->lane);
    bool has_skipped = false;
    for (size_t i = 0; i < requests->count; i++) {
        if (held_count == HELD_LIMIT) {
            scan_skip(requests->versions[i]);
            has_skipped = true;
            continue;
        }
        held[held_count++] =
            (struct held_scan){requests->versions[i], stream, stream->context, ready};
        coverage_add(MISSED_PENDING_SCANS, 1);
    }
    requests->count = 0;
    if (has_skipped) {
        pending_ops_advance_newcomers();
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
            scan_list_add(requests, held[i].version);
        } else {
            scan_skip(held[i].version);
        }
    }
    if (kept == count) {
        return;
    }
    held_count = kept;
    coverage_add(MISSED_PENDING_SCANS, -(int64_t)(count - kept));
    if (requests == NULL) {
        pending_ops_advance();
    }
}

static bool touches(const struct op *op, const struct view *view, enum direction direction,
                    enum certainty least_sure)
{
    for (size_t i = 0; i < op->access_count; i++) {
        const struct access *access = &op->accesses[i];
        if (access->direction & direction && access->certainty <= least_sure &&
            view_overlap(&access->view, view) != OVERLAP_NO) {
            return true;
        }
    }
    return false;
}

static bool comes_after(const struct op *op, const struct held_scan *scan)
{
    return context_root(scan->context) == context_root(op->stream->context) &&
           stream_has_passed(op->stream, scan->ready) != UNORDERED;
}

static bool is_spoilt_by(const struct held_scan *scan, const void *subject)
{
    const struct op *op = subject;
    bool writes_unseen = op->may_write_anywhere || op->may_follow_pointers;
    return touches(op, &scan->version->view, WRITES, CERTAINTY_UNKNOWN) ||
           (writes_unseen && comes_after(op, scan));
}

/*
 * On another stream, only an op that surely uses the buffer will do. The job itself must then have
 * ordered it after the buffer's writer and before its release, whatever the clocks may overstate.
 */
static bool goes_ahead_of(const struct held_scan *scan, const void *subject)
{
    const struct op *op = subject;
    if (op->overlaps_previous || !comes_after(op, scan)) {
        return false;
    }
    if (!op_holds_up_kernels(op)) {
        return touches(op, &scan->version->view, WRITES, CERTAINTY_LOCATED);
    }
    return scan->stream == op->stream ||
           touches(op, &scan->version->view, UPDATES, CERTAINTY_LOCATED);
}

void held_scans_settle_before(const struct op *op, struct scan_list *requests)
{
    if (scans_are_held()) {
        stream_act(op->stream, NULL); /* the op is about to wait as the legacy stream's rules say */
        take(goes_ahead_of, op, requests);
        take(is_spoilt_by, op, NULL);
    }
}

/* Clocks overstate order where that can only hide a race. A scan must not go by such order. */
static bool clocks_are_exact(void)
{
    struct coverage coverage = coverage_now();
    return coverage.counts[MISSED_STREAMS] == 0 && coverage.counts[MISSED_EVENTS] == 0 &&
           coverage.counts[MISSED_HISTORY] == 0;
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
        if (context_root(stream->context) == context_root(context) &&
            (!has_started_all(stream) || unseen_waits_before(&stream->clock) != 0)) {
            return false;
        }
    }
    return true;
}

static bool is_ready_in(const struct held_scan *scan, const void *context)
{
    return scan->context == context && host_has_passed(scan->ready) == ORDERED;
}

struct context *held_scans_take_unhindered(struct scan_list *requests)
{
    const struct context *hindered = NULL;
    for (size_t i = 0; i < held_count; i++) {
        struct context *context = held[i].context;
        if (context == hindered || !is_ready_in(&held[i], context)) {
            continue;
        }
        if (queue_is_clear(context) && clocks_are_exact()) {
            take(is_ready_in, context, requests);
            return context;
        }
        hindered = context;
    }
    return NULL;
}

static bool lies_in(const struct held_scan *scan, const void *range)
{
    return range_overlaps(view_range(&scan->version->view), *(const struct range *)range);
}

void held_scans_drop_in(struct range range)
{
    take(lies_in, &range, NULL);
}

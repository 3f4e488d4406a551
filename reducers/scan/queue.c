#include "reducers/scan/queue.h"

#include <stdatomic.h>
#include <unistd.h>

#include "common/containers/pool.h"
#include "common/results/coverage.h"

enum {
    SETTLE_PAUSE_MICROSECONDS = 50,
    SETTLE_PAUSE_LIMIT = 2000
};

static size_t in_flight;
static atomic_uint unlaunched_chains;
static struct pool spare_scans;

/* Those that the holder of the lock has added. */
static struct scan *unlaunched;
static struct scan **unlaunched_end = &unlaunched;

static bool take_slot(struct scanner *scanner, struct scan_ticket *ticket)
{
    if (scanner == NULL) {
        return false;
    }
    if (scanner_take_slot(scanner, ticket)) {
        return true;
    }
    scan_queue_drain();
    return scanner_take_slot(scanner, ticket);
}

void scan_skip(struct version *version)
{
    coverage_add(MISSED_SCANS, 1);
    version_complete(version, NULL);
    version_release(version);
}

static struct scan *append_to_stream(struct stream *stream, struct version *version,
                                     struct scan_ticket ticket)
{
    INVARIANT(version == NULL || (version->is_awaiting_scan && dtype_is_float(version->dtype)));
    struct scan *scan = POOL_TAKE(&spare_scans, struct scan);
    *scan = (struct scan){
        .scanner = stream->context->scanner,
        .stream = stream,
        .ticket = ticket,
        .version = version,
        .tick = clock_last(&stream->clock, stream->lane).tick,
    };
    if (stream->oldest_scan == NULL) {
        stream->oldest_scan = scan;
    } else {
        stream->newest_scan->next_on_stream = scan;
    }
    stream->newest_scan = scan;
    in_flight++;
    coverage_add(MISSED_PENDING_SCANS, 1);
    return scan;
}

static void await_launch(struct scan *scan)
{
    *unlaunched_end = scan;
    unlaunched_end = &scan->next_to_launch;
}

void scan_queue_add(struct stream *stream, struct scan_list *requests)
{
    struct scanner *scanner = stream->context->scanner;
    bool has_skipped = false;
    for (size_t i = 0; i < requests->count; i++) {
        struct version *version = requests->versions[i];
        struct scan_ticket ticket;
        if (!take_slot(scanner, &ticket)) {
            scan_skip(version);
            has_skipped = true;
            continue;
        }
        await_launch(append_to_stream(stream, version, ticket));
    }
    if (has_skipped) {
        pending_ops_advance_newcomers();
    }
    requests->count = 0;
}

struct scan *scan_queue_follow_sweep(struct stream *stream, struct sweep *sweep)
{
    struct scan *scan = append_to_stream(stream, NULL, sweep_ticket(sweep));
    scan->sweep = sweep;
    return scan;
}

void scan_queue_add_sweep(struct stream *stream, const struct sweep_plan *plan)
{
    for (size_t next = plan->gate_count; next < plan->count;) {
        struct sweep *sweep = sweep_create(stream->context->scanner, plan, &next);
        if (sweep != NULL) {
            await_launch(scan_queue_follow_sweep(stream, sweep));
        }
    }
}

struct scan *scan_queue_take_unlaunched(void)
{
    struct scan *chain = unlaunched;
    if (chain != NULL) {
        atomic_fetch_add(&unlaunched_chains, 1);
        unlaunched = NULL;
        unlaunched_end = &unlaunched;
    }
    return chain;
}

/* Takes as many of a stream's scans off a chain as fit one batch, and launches them. */
static void launch_batch(struct scan **chain, const struct stream *stream)
{
    struct scan_request requests[SCAN_MANY_ENTRIES];
    struct scanner *scanner = (*chain)->scanner;
    struct scan *taken = NULL;
    size_t count = 0;
    size_t entries = 0;
    for (struct scan **place = chain; *place != NULL;) {
        struct scan *scan = *place;
        if (scan->stream != stream) {
            place = &scan->next_to_launch;
            continue;
        }
        entries +=
            scan->sweep != NULL ? SCAN_MANY_ENTRIES : batch_entries_for(&scan->version->view);
        if (entries > SCAN_MANY_ENTRIES) {
            break;
        }
        requests[count++] =
            (struct scan_request){&scan->version->view, scan->version->dtype, scan->ticket};
        *place = scan->next_to_launch;
        scan->next_to_launch = taken;
        taken = scan;
    }
    /* Once launched, or marked as failed, a scan may be drained and reused at any moment. */
    if (scanner_launch_all(scanner, stream->handle, requests, count)) {
        coverage_add(OWN_LAUNCHES, 1);
        return;
    }
    while (taken != NULL) {
        struct scan *scan = taken;
        taken = scan->next_to_launch;
        atomic_store(&scan->has_failed, true);
    }
}

static void launch_sweep(struct scan **chain)
{
    struct scan *scan = *chain;
    *chain = scan->next_to_launch;
    if (!sweep_launch(scan->sweep, scan->stream->handle)) {
        atomic_store(&scan->has_failed, true);
    }
}

void scan_queue_launch(struct scan *chain)
{
    while (chain != NULL) {
        if (chain->sweep != NULL) {
            launch_sweep(&chain);
        } else {
            launch_batch(&chain, chain->stream);
        }
    }
    atomic_fetch_sub(&unlaunched_chains, 1);
}

void scan_queue_post(struct stream *stream, struct scan_list *requests, uint64_t place,
                     uint64_t tick)
{
    struct scanner *scanner = stream->context->scanner;
    for (size_t i = 0; i < requests->count; i++) {
        struct version *version = requests->versions[i];
        struct scan_ticket ticket;
        if (place == SCAN_NO_PLACE || !take_slot(scanner, &ticket)) {
            scan_skip(version);
        } else if (scanner_post(scanner, place, &version->view, version->dtype, ticket)) {
            struct scan *scan = append_to_stream(stream, version, ticket);
            scan->tick = tick;
            scan->place = place;
            scan->is_posted = true;
        } else {
            scanner_return_slot(scanner, ticket);
            scan_skip(version);
        }
    }
    requests->count = 0;
}

void scan_queue_cancel(const struct stream *stream, uint64_t first_place)
{
    for (struct scan *scan = stream->oldest_scan; scan != NULL; scan = scan->next_on_stream) {
        if (first_place != SCAN_NO_PLACE && scan->place >= first_place) {
            atomic_store(&scan->has_failed, true);
        }
    }
}

/* The wait is bounded: the other thread may be stuck behind a full queue that only we can move. */
void scan_queue_settle(void)
{
    for (int i = 0; i < SETTLE_PAUSE_LIMIT && atomic_load(&unlaunched_chains) > 0; i++) {
        usleep(SETTLE_PAUSE_MICROSECONDS);
    }
}

/* Should a gate change while it is read, some results never come. The next scan's then tells. */
static bool sweep_is_over(const struct scan *scan)
{
    const struct scan *next = scan->next_on_stream;
    struct scan_result result;
    return sweep_has_landed(scan->sweep) ||
           (next != NULL && scanner_read(next->scanner, next->ticket, &result));
}

/* The result is NULL if there will be none. */
static void deliver(const struct scan *scan, const struct scan_result *result)
{
    coverage_add(result != NULL ? SEEN_SCANS : MISSED_SCANS, 1);
    coverage_add(SCANNED_BYTES, result != NULL ? (int64_t)view_size(&scan->version->view) : 0);
    if (result != NULL && result->nan_count + result->inf_count > result->negative_inf_count) {
        version_keep_map(scan->version, scanner_map(scan->scanner, scan->ticket));
    }
    scanner_return_slot(scan->scanner, scan->ticket);
    version_complete(scan->version, result);
    version_release(scan->version);
}

/* A stream runs its scans in order, so the first that has not landed ends the search. */
static void drain_stream(struct stream *stream, bool is_abandoned)
{
    while (stream->oldest_scan != NULL) {
        struct scan *scan = stream->oldest_scan;
        struct scan_result result;
        bool has_landed = scanner_read(scan->scanner, scan->ticket, &result) &&
                          (scan->sweep == NULL || sweep_is_over(scan));
        if (!has_landed && !is_abandoned && !atomic_load(&scan->has_failed)) {
            return;
        }
        stream->oldest_scan = scan->next_on_stream;
        stream->last_scanned_tick = has_landed ? scan->tick : stream->last_scanned_tick;
        in_flight--;
        coverage_add(MISSED_PENDING_SCANS, -1);
        if (scan->sweep != NULL) {
            sweep_finish(scan->sweep);
        } else {
            deliver(scan, has_landed ? &result : NULL);
        }
        pool_give_back(&spare_scans, scan);
    }
}

static void drain(const struct context *abandoned)
{
    size_t before = in_flight;
    struct stream *stream = NULL;
    for (uint32_t lane = 0; in_flight > 0 && (stream = stream_in_lane(lane)) != NULL; lane++) {
        drain_stream(stream, stream->context == abandoned);
    }
    if (in_flight != before) {
        pending_ops_advance();
    }
}

bool scan_queue_drain(void)
{
    drain(NULL);
    return in_flight > 0;
}

/* In a graph, later ops need not wait for a scan. */
uint64_t scan_queue_horizon(const struct stream *stream)
{
    const struct scan *scan = stream->oldest_scan;
    return scan != NULL && !scan->is_posted ? scan->tick : UINT64_MAX;
}

void scan_queue_abandon(const struct context *context)
{
    drain(context);
}

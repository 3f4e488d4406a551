#include "reducers/order/order.h"

#include "common/containers/pool.h"
#include "common/results/coverage.h"
#include "reducers/order/backlog.h"
#include "reducers/order/sides.h"
#include "reducers/order/unseen_waits.h"

enum {
    FIRST_SWEEP = 1 << 14,
    HISTORY_LIMIT = 1 << 17
};

/* An access that may still be running. */
struct pending_access {
    struct interval node;
    struct moment moment;
    uint64_t unseen_waits; /* that lay before it */
    struct race_side side;
};

static struct intervals history;
static struct interval_list found;
static struct pool spares;
static size_t next_sweep = FIRST_SWEEP;
static struct clock recorded; /* the last op of each lane that is in the history or the backlog */
static struct clock freed;    /* the last free in stream order */
static const struct stream *leader; /* it has come after everything on record, or NULL */

static struct pending_access *pending_of(struct interval *node)
{
    return CONTAINER_OF(node, struct pending_access, node);
}

static void drop(struct pending_access *pending)
{
    intervals_remove(&history, &pending->node);
    pool_give_back(&spares, pending);
}

static uint64_t unseen_waits_of(const struct stream *stream)
{
    return stream != NULL ? unseen_waits_before(&stream->clock) : 0;
}

/* Returns their race, or NULL. Without a stream, the later side is the host's. */
static const struct race *check_pair(const struct pending_access *earlier,
                                     const struct race_side *later, const struct stream *stream,
                                     enum ordering ordering)
{
    if (!((earlier->side.access.direction | later->access.direction) & WRITES)) {
        return NULL;
    }
    bool is_doubtful = host_may_have_passed(earlier->moment);
    if (!is_doubtful && !race_is_worth_reporting(&earlier->side, later, ordering)) {
        return NULL;
    }
    enum overlap overlap = sides_overlap(&earlier->side, later);
    if (overlap == OVERLAP_NO) {
        return NULL;
    }
    if (overlap == OVERLAP_UNDECIDED || is_doubtful ||
        earlier->unseen_waits != unseen_waits_of(stream)) {
        coverage_add(MISSED_PAIRS, 1);
        return NULL;
    }
    const struct race *race = race_report(&earlier->side, later, stream, ordering);
    return ordering == UNORDERED ? race : NULL;
}

static const struct race *surer_race(const struct race *a, const struct race *b)
{
    return a != NULL && (a->is_certain || b == NULL) ? a : b;
}

static enum ordering ordering_of(const struct pending_access *earlier, const struct stream *stream)
{
    if (earlier->side.act == ACT_FREE) {
        /* Once the free has run, the address may be memory that the guard does not know. */
        return host_has_passed(earlier->moment) == UNORDERED ? UNORDERED : ORDERED;
    }
    return stream != NULL ? stream_has_passed(stream, earlier->moment)
                          : host_has_passed(earlier->moment);
}

static const struct race *check_access(const struct race_side *side, const struct stream *stream)
{
    const struct race *race = NULL;
    const struct pending_access *allocation = NULL;
    intervals_find(&history, view_range(&side->access.view), &found);
    for (size_t i = 0; i < found.count; i++) {
        struct pending_access *earlier = pending_of(found.items[i]);
        enum ordering ordering = ordering_of(earlier, stream);
        if (ordering != ORDERED && earlier->side.act == ACT_ALLOCATE) {
            allocation = earlier;
            continue;
        }
        if (ordering != ORDERED) {
            race = surer_race(race, check_pair(earlier, side, stream, ordering));
        }
        if (access_supersedes(&side->access, &earlier->side.access, ordering) ||
            host_has_passed(earlier->moment) == ORDERED) {
            drop(earlier);
        }
    }
    /* The wait that mends a race with a use of the buffer mostly covers its allocation too. */
    if (allocation != NULL && race == NULL) {
        race = check_pair(allocation, side, stream, ordering_of(allocation, stream));
    }
    return race;
}

static void remember(struct pending_access *pending, struct moment now, uint64_t unseen_waits)
{
    pending->node.range = view_range(&pending->side.access.view);
    pending->moment = now;
    pending->unseen_waits = unseen_waits;
    intervals_insert(&history, &pending->node);
}

/* Drops what the host has waited for, since all later work comes after it. */
static void sweep(void)
{
    bool is_full = history.count >= HISTORY_LIMIT;
    intervals_find(&history, RANGE_OF_EVERYTHING, &found);
    for (size_t i = 0; i < found.count; i++) {
        struct pending_access *pending = pending_of(found.items[i]);
        enum ordering ordering = host_has_passed(pending->moment);
        if (ordering == ORDERED || is_full) {
            coverage_add(MISSED_HISTORY, ordering == UNORDERED);
            drop(pending);
        }
    }
    next_sweep = min_u64(max_u64(FIRST_SWEEP, 2 * history.count), HISTORY_LIMIT);
}

/* Everything in the history was ordered before it, and no unseen wait was. */
static void index_access(const struct race_side *side, struct moment moment)
{
    intervals_find(&history, view_range(&side->access.view), &found);
    for (size_t i = 0; i < found.count; i++) {
        struct pending_access *earlier = pending_of(found.items[i]);
        if (access_supersedes(&side->access, &earlier->side.access, ORDERED) ||
            host_has_passed(earlier->moment) == ORDERED) {
            drop(earlier);
        }
    }
    struct pending_access *pending = POOL_TAKE(&spares, struct pending_access);
    pending->side = *side;
    remember(pending, moment, 0);
}

static void index_free(struct block_free block)
{
    intervals_find(&history, block.range, &found);
    for (size_t i = 0; i < found.count; i++) {
        struct race_side *side = &pending_of(found.items[i])->side;
        if (side->block_serial == block.serial) {
            side->freed_at = block.site;
        }
    }
}

/* To be called before the history is searched. */
static void catch_up(void)
{
    if (!backlog_is_empty()) {
        backlog_empty(index_access, index_free);
    }
    if (history.count >= next_sweep) {
        sweep();
    }
}

/* It starts at the lane that stood in the way last time, as that most likely still does. */
static bool follows_everything(const struct stream *stream)
{
    static uint32_t lane;
    for (uint32_t left = recorded.size; left > 0; left--) {
        if (stream_has_passed(stream, clock_last(&recorded, lane)) != ORDERED ||
            host_has_passed(clock_last(&freed, lane)) == UNORDERED) {
            return false;
        }
        lane = lane + 1 < recorded.size ? lane + 1 : 0;
    }
    return true;
}

static void put_off(const struct op *op, struct moment now)
{
    backlog_add_op(op, now);
    for (size_t i = 0; i < op->access_count; i++) {
        if (access_is_checked(op, i)) {
            struct race_side side;
            side_describe_access(&side, op, &op->accesses[i]);
            backlog_add_access(&side);
        }
    }
    if (backlog_is_full()) {
        catch_up();
    }
}

void order_prefetch(uint64_t address)
{
    const char *newest = leader == NULL ? (const char *)intervals_peek(&history, address) : NULL;
    if (newest != NULL) {
        __builtin_prefetch(newest);
        __builtin_prefetch(newest + CACHE_LINE);
    }
}

const struct race *order_check(const struct op *op)
{
    INVARIANT(op->stream != NULL && op->site != NULL && op->index != 0);
    const struct race *race = NULL;
    struct moment now = stream_advance(op->stream);
    if (leader != op->stream) {
        leader = follows_everything(op->stream) ? op->stream : NULL;
    }
    clock_set(&recorded, now);
    uint64_t unseen_waits = unseen_waits_of(op->stream);
    if (leader != NULL && unseen_waits == 0) {
        put_off(op, now);
        return NULL;
    }
    catch_up();
    issued_ops_add(issued_op_of(op, now));
    for (size_t i = 0; i < op->access_count; i++) {
        if (access_is_checked(op, i)) {
            struct pending_access *pending = POOL_TAKE(&spares, struct pending_access);
            side_describe(&pending->side, op, &op->accesses[i]);
            race = surer_race(race, check_access(&pending->side, op->stream));
            remember(pending, now, unseen_waits);
        }
    }
    return race;
}

void order_check_lifetime(enum act act, struct range range, struct op_label label,
                          struct stream *stream)
{
    struct race_side side = {
        .act = act,
        .access = {.view = view_of_bytes(range.start, range.end - range.start),
                   .direction = WRITES},
        .label = label,
    };
    side_place(&side, memory_buffer_at(range.start), stream);
    struct moment now = stream != NULL ? stream_advance(stream) : (struct moment){0};
    catch_up();
    check_access(&side, stream);
    order_forget(range);
    if (stream != NULL) {
        leader = NULL;
        clock_set(&recorded, now);
        if (act == ACT_FREE) {
            clock_set(&freed, now);
        }
        struct pending_access *pending = POOL_TAKE(&spares, struct pending_access);
        pending->side = side;
        remember(pending, now, unseen_waits_of(stream));
    }
}

void order_note_block_free(struct range range, uint64_t serial, const struct site *site)
{
    if (site == NULL) {
        return;
    }
    struct block_free block = {range, serial, site};
    if (backlog_is_full()) {
        catch_up();
    }
    if (backlog_is_empty()) {
        index_free(block);
    } else {
        backlog_add_free(block);
    }
}

void order_forget(struct range range)
{
    catch_up();
    intervals_find(&history, range, &found);
    for (size_t i = 0; i < found.count; i++) {
        drop(pending_of(found.items[i]));
    }
}

void order_forget_issued_at(const struct site *site)
{
    catch_up();
    intervals_find(&history, RANGE_OF_EVERYTHING, &found);
    for (size_t i = 0; i < found.count; i++) {
        struct pending_access *pending = pending_of(found.items[i]);
        if (pending->side.label.site == site) {
            coverage_add(MISSED_HISTORY, host_has_passed(pending->moment) == UNORDERED);
            drop(pending);
        }
    }
}

void order_count_as_dropped(const struct clock *work)
{
    catch_up();
    intervals_find(&history, RANGE_OF_EVERYTHING, &found);
    for (size_t i = 0; i < found.count; i++) {
        struct moment moment = pending_of(found.items[i])->moment;
        coverage_add(MISSED_HISTORY,
                     host_has_passed(moment) == UNORDERED && clock_has_passed(work, moment));
    }
}

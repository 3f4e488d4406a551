#include "reducers/order/order.h"

#include "common/containers/pool.h"
#include "common/model/progress.h"
#include "common/results/coverage.h"
#include "reducers/order/backlog.h"
#include "reducers/order/disputes.h"
#include "reducers/order/flags.h"
#include "reducers/order/queries.h"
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

/* An access that is being checked. Without a stream, it is the host's. */
struct newcomer {
    const struct race_side *side;
    const struct stream *stream;
    uint64_t index;
    bool is_all_being_written;
};

static bool is_piece_of_write(const struct access *access)
{
    return access->direction & WRITES && access_is_whole(access) && access->view.rank == 0;
}

static void note_dispute(const struct pair *pair, uint64_t index, const struct race *race)
{
    bool spoils_earlier = pair->later->access.direction & WRITES;
    disputes_add(range_intersection(view_range(&pair->earlier->access.view),
                                    view_range(&pair->later->access.view)),
                 index, spoils_earlier ? race : NULL);
}

/* Returns their race, if it may have struck, or NULL. */
static const struct race *check_pair(const struct pending_access *earlier,
                                     const struct newcomer *later, enum ordering ordering)
{
    bool surely_overlaps = later->is_all_being_written && ordering == UNORDERED &&
                           is_piece_of_write(&earlier->side.access);
    struct pair pair = {&earlier->side, later->side, earlier->moment,
                        later->stream,  ordering,    surely_overlaps};
    if (ordering == UNORDERED) {
        flags_note_pair(&pair);
    }
    if (!((earlier->side.access.direction | later->side->access.direction) & WRITES)) {
        return NULL;
    }
    bool is_doubtful = host_may_have_passed(earlier->moment);
    enum pair_verdict verdict = pair_verdict_of(&pair);
    if (!is_doubtful && verdict == PAIR_IS_FINE) {
        return NULL;
    }
    enum overlap overlap =
        surely_overlaps ? OVERLAP_YES : sides_overlap(&earlier->side, later->side);
    if (overlap == OVERLAP_NO) {
        return NULL;
    }
    const struct race *race = NULL;
    if (!is_doubtful && verdict == PAIR_IS_COUNTED) {
        coverage_add(MISSED_QUERIED_PAIRS, 1);
    } else if (overlap == OVERLAP_UNDECIDED || is_doubtful ||
               earlier->unseen_waits != unseen_waits_of(later->stream)) {
        coverage_add(MISSED_PAIRS, 1);
    } else {
        coverage_add(MISSED_QUERIED_PAIRS, verdict == PAIR_IS_NOTED);
        race = race_report(&pair, verdict);
    }
    if (ordering != UNORDERED && !is_doubtful) {
        return NULL;
    }
    note_dispute(&pair, later->index, race);
    return race;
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

/* A gather may use any part of its view, so it surely races only if writes take in all of it. */
static bool found_writes_cover(const struct access *access, const struct stream *stream)
{
    struct range uncovered = view_range(&access->view);
    for (size_t i = 0; i < found.count; i++) {
        const struct pending_access *earlier = pending_of(found.items[i]);
        if (is_piece_of_write(&earlier->side.access) && ordering_of(earlier, stream) == UNORDERED &&
            earlier->node.range.start <= uncovered.start) {
            uncovered.start = max_u64(uncovered.start, earlier->node.range.end);
        }
    }
    return uncovered.start >= uncovered.end;
}

static void remember(struct pending_access *pending, struct moment now, uint64_t unseen_waits)
{
    pending->node.range = view_range(&pending->side.access.view);
    pending->moment = now;
    pending->unseen_waits = unseen_waits;
    intervals_insert(&history, &pending->node);
}

/* It races with nothing in the history, but may come before or after. Its own lane tells which. */
static void index_late_access(const struct race_side *side, struct moment moment,
                              uint64_t unseen_waits)
{
    bool is_superseded = false;
    intervals_find(&history, view_range(&side->access.view), &found);
    for (size_t i = 0; i < found.count; i++) {
        struct pending_access *other = pending_of(found.items[i]);
        if (other->moment.lane != moment.lane) {
            continue;
        }
        if (other->moment.tick > moment.tick) {
            is_superseded |= access_supersedes(&other->side.access, &side->access, ORDERED);
        } else if (access_supersedes(&side->access, &other->side.access, ORDERED)) {
            drop(other);
        }
    }
    if (!is_superseded) {
        struct pending_access *pending = POOL_TAKE(&spares, struct pending_access);
        pending->side = *side;
        remember(pending, moment, unseen_waits);
    }
}

static const struct race *check_access(const struct race_side *side, const struct stream *stream,
                                       uint64_t index)
{
    if (patterns_exist()) {
        repeats_write_out_for(view_range(&side->access.view), side->access.direction, stream,
                              index_late_access);
    }
    const struct race *race = NULL;
    const struct pending_access *allocation = NULL;
    intervals_find(&history, view_range(&side->access.view), &found);
    const struct access *access = &side->access;
    bool is_covered = !access_is_whole(access) && certainty_is_proof(access->certainty) &&
                      access->view.rank == 0 && found_writes_cover(access, stream);
    const struct newcomer newcomer = {side, stream, index, is_covered};
    for (size_t i = 0; i < found.count; i++) {
        struct pending_access *earlier = pending_of(found.items[i]);
        enum ordering ordering = ordering_of(earlier, stream);
        if (ordering != ORDERED && earlier->side.act == ACT_ALLOCATE) {
            allocation = earlier;
            continue;
        }
        if (ordering != ORDERED) {
            race = surer_race(race, check_pair(earlier, &newcomer, ordering));
        }
        if (access_supersedes(&side->access, &earlier->side.access, ordering) ||
            host_has_passed(earlier->moment) == ORDERED) {
            drop(earlier);
        }
    }
    /* The wait that mends a race with a use of the buffer mostly covers its allocation too. */
    if (allocation != NULL && race == NULL) {
        race = check_pair(allocation, &newcomer, ordering_of(allocation, stream));
    }
    return race;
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

static void note_keeper(uint64_t serial, enum keeper keeper, const struct clock *work)
{
    for (size_t i = 0; i < found.count; i++) {
        struct pending_access *pending = pending_of(found.items[i]);
        if (pending->side.block_serial == serial && pending->side.keeper < keeper &&
            (work == NULL || clock_has_passed(work, pending->moment))) {
            pending->side.keeper = keeper;
        }
    }
}

static void index_free(struct block_free block)
{
    bool was_in_collective = false;
    intervals_find(&history, block.range, &found);
    for (size_t i = 0; i < found.count; i++) {
        struct race_side *side = &pending_of(found.items[i])->side;
        if (side->block_serial == block.serial) {
            side->freed_at = block.site;
            side->answers_before_free = block.answers_before;
            was_in_collective = was_in_collective || is_site_of_collective(side->label.site);
        }
    }
    if (was_in_collective) {
        note_keeper(block.serial, KEPT_BY_COLLECTIVE, NULL);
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

static bool follows_lane(const struct stream *stream, uint32_t lane)
{
    return stream_has_passed(stream, clock_last(&recorded, lane)) == ORDERED &&
           host_has_passed(clock_last(&freed, lane)) != UNORDERED;
}

/* It starts at the lane that stood in the way last time, as that most likely still does. */
static bool follows_everything(const struct stream *stream)
{
    static uint32_t lane;
    for (uint32_t left = recorded.size; left > 0; left--) {
        if (!follows_lane(stream, lane)) {
            return false;
        }
        lane = lane + 1 < recorded.size ? lane + 1 : 0;
    }
    return true;
}

static void put_on_record(const struct stream *stream, struct moment now)
{
    if (leader != stream) {
        leader = follows_everything(stream) ? stream : NULL;
    }
    clock_set(&recorded, now);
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
    put_on_record(op->stream, now);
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
            race = surer_race(race, check_access(&pending->side, op->stream, op->index));
            remember(pending, now, unseen_waits);
        }
    }
    return race;
}

static bool may_race_with_history(struct range range, enum direction direction,
                                  const struct stream *stream)
{
    intervals_find(&history, range, &found);
    for (size_t i = 0; i < found.count; i++) {
        const struct pending_access *earlier = pending_of(found.items[i]);
        if ((direction | earlier->side.access.direction) & WRITES &&
            ordering_of(earlier, stream) != ORDERED) {
            return true;
        }
    }
    return false;
}

/* Stands for the work on record that the stream may not come after. 0 if there is none. */
static uint64_t digest_of_unordered(const struct stream *stream)
{
    uint64_t digest = 0;
    for (uint32_t lane = 0; lane < recorded.size; lane++) {
        if (!follows_lane(stream, lane)) {
            digest = hash_mix(hash_mix(digest, (uintptr_t)stream), lane);
            digest = hash_mix(digest, clock_last(&recorded, lane).tick);
        }
    }
    return digest;
}

/* Nobody ever waits for some streams, such as the one that PyTorch captures on. */
bool order_allows_repeat(const struct pattern *pattern, const struct stream *stream,
                         uint64_t *harmless_work)
{
    uint64_t unordered = leader != stream ? digest_of_unordered(stream) : 0;
    if (unordered == 0 || unordered == *harmless_work) {
        return true;
    }
    catch_up();
    if (pattern_meets(pattern, stream, may_race_with_history)) {
        return false;
    }
    *harmless_work = unordered;
    return true;
}

void order_put_off_repeat(struct pattern *pattern, struct repeat *repeat)
{
    struct stream *stream = repeat->branches[0].stream;
    repeat->end = stream_advance(stream);
    repeat->unseen_waits = unseen_waits_of(stream);
    put_on_record(stream, repeat->end);
    pattern_put_off(pattern, repeat);
}

/* The backlog goes first, since it takes all that is in the history to be older. */
static void index_after_backlog(const struct race_side *side, struct moment moment,
                                uint64_t unseen_waits)
{
    catch_up();
    index_late_access(side, moment, unseen_waits);
}

void order_free_pattern(struct pattern *pattern)
{
    pattern_free(pattern, index_after_backlog);
}

void order_note_new_memory(struct range range)
{
    if (patterns_exist()) {
        repeats_write_out_in(range, true, index_after_backlog);
    }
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
    order_note_new_memory(range);
    catch_up();
    if (act == ACT_FREE && side.block_serial != 0) {
        /* PyTorch tells of the tensor's end only after this call. */
        index_free((struct block_free){range, side.block_serial, label.site, queries_answered()});
    }
    check_access(&side, stream, next_op_index());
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
    order_note_new_memory(range);
    if (site == NULL) {
        return;
    }
    struct block_free block = {range, serial, site, queries_answered()};
    if (backlog_is_full()) {
        catch_up();
    }
    if (backlog_is_empty()) {
        index_free(block);
    } else {
        backlog_add_free(block);
    }
}

void order_note_block_kept(struct range range, uint64_t serial, const struct clock *work)
{
    repeats_write_out_in(range, false, index_after_backlog);
    catch_up();
    intervals_find(&history, range, &found);
    note_keeper(serial, KEPT_BY_ALLOCATOR, work);
}

void order_forget(struct range range)
{
    order_note_new_memory(range);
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
    repeats_write_out_in(RANGE_OF_EVERYTHING, false, index_after_backlog);
    catch_up();
    intervals_find(&history, RANGE_OF_EVERYTHING, &found);
    for (size_t i = 0; i < found.count; i++) {
        struct moment moment = pending_of(found.items[i])->moment;
        coverage_add(MISSED_HISTORY,
                     host_has_passed(moment) == UNORDERED && clock_has_passed(work, moment));
    }
}

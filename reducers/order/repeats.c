#include "reducers/order/repeats.h"

#include "reducers/order/flags.h"

enum {
    KEPT_REPEATS = 4 /* for each graph, as suspects of a device fault */
};

struct claim {
    struct interval node;
    enum direction direction;
    struct pattern *pattern;
};

typedef ARRAY_OF(struct claim) claim_array;

struct pattern {
    struct repeated_op *ops;
    size_t op_count;
    claim_array claims;
    bool is_stale;
    bool is_waiting; /* the newest repeat's accesses are nowhere on record */
    uint64_t repeat_count;
    struct repeat repeats[KEPT_REPEATS]; /* one with no branches has been written out */
};

static ARRAY_OF(struct pattern *) patterns;
static struct intervals claims;
static struct interval_list found;

struct op repeat_op(const struct repeat *repeat, struct repeated_op op)
{
    struct place launch = repeat->launch.place;
    struct op replayed = *op.captured;
    replayed.scope = scope_in_replay(replayed.scope, launch.scope, launch.site);
    replayed.step = repeat->launch.step;
    replayed.index = repeat->first_index + op.number;
    replayed.stream = repeat->branches[op.branch].stream;
    return replayed;
}

static struct moment moment_of(const struct repeat *repeat, struct repeated_op op)
{
    const struct repeat_branch *branch = &repeat->branches[op.branch];
    return (struct moment){branch->stream->lane, branch->start + op.ticks};
}

/* Even two reads of a flag are of interest. */
static void add_claims(claim_array *list, const struct op *op)
{
    for (size_t i = 0; i < op->access_count; i++) {
        if (access_is_checked(op, i)) {
            struct race_side side;
            side_describe_access(&side, op, &op->accesses[i]);
            bool writes = side.access.direction & WRITES || access_may_spin(&side.access);
            APPEND(*list, ((struct claim){.node.range = view_range(&side.access.view),
                                          .direction = writes ? WRITES : READS}));
        }
    }
}

static int compare_claims(const void *a, const void *b)
{
    const struct claim *first = a;
    const struct claim *second = b;
    return IN_TURN(COMPARE(first->direction, second->direction),
                   COMPARE(first->node.range.start, second->node.range.start));
}

static claim_array merged_claims(const struct repeated_op *ops, size_t count)
{
    claim_array all = {0};
    for (size_t i = 0; i < count; i++) {
        add_claims(&all, ops[i].captured);
    }
    SORT(all, compare_claims);
    claim_array merged = {0};
    for (size_t i = 0; i < all.count; i++) {
        const struct claim *next = &all.items[i];
        struct claim *last = merged.count > 0 ? &merged.items[merged.count - 1] : NULL;
        if (last != NULL && last->direction == next->direction &&
            next->node.range.start <= last->node.range.end) {
            last->node.range.end = max_u64(last->node.range.end, next->node.range.end);
        } else {
            APPEND(merged, *next);
        }
    }
    heap_free(all.items);
    return merged;
}

struct pattern *pattern_create(struct repeated_op *ops, size_t count)
{
    struct pattern *pattern = HEAP_NEW(struct pattern);
    pattern->ops = ops;
    pattern->op_count = count;
    pattern->claims = merged_claims(ops, count);
    for (size_t i = 0; i < pattern->claims.count; i++) {
        pattern->claims.items[i].pattern = pattern;
        intervals_insert(&claims, &pattern->claims.items[i].node);
    }
    APPEND(patterns, pattern);
    return pattern;
}

bool patterns_exist(void)
{
    return patterns.count > 0;
}

bool pattern_is_stale(const struct pattern *pattern)
{
    return pattern->is_stale;
}

void pattern_note_launch(struct pattern *pattern)
{
    pattern->is_waiting = false;
}

static struct repeat *newest_of(struct pattern *pattern)
{
    return &pattern->repeats[pattern->repeat_count % KEPT_REPEATS];
}

static bool may_be_running(const struct repeat *repeat)
{
    return repeat->branch_count > 0 && !is_known_to_be_over(repeat->end);
}

void pattern_put_off(struct pattern *pattern, const struct repeat *repeat)
{
    pattern->repeat_count++;
    struct repeat *kept = newest_of(pattern);
    if (may_be_running(kept)) {
        issued_ops_note_dropped(kept->end);
    }
    memcpy(kept, repeat,
           offsetof(struct repeat, branches) + repeat->branch_count * sizeof(*repeat->branches));
    pattern->is_waiting = true;
}

/* Without a taker, it has been superseded. */
static void write_out(const struct pattern *pattern, struct repeat *repeat, access_taker take)
{
    for (size_t i = 0; i < pattern->op_count; i++) {
        struct op op = repeat_op(repeat, pattern->ops[i]);
        struct moment moment = moment_of(repeat, pattern->ops[i]);
        issued_ops_add(issued_op_of(&op, moment));
        for (size_t j = 0; j < op.access_count && take != NULL; j++) {
            if (access_is_checked(&op, j)) {
                struct race_side side = {0};
                side_describe(&side, &op, &op.accesses[j]);
                take(&side, moment, repeat->unseen_waits);
            }
        }
    }
    repeat->branch_count = 0;
}

static void write_out_waiting(struct pattern *pattern, access_taker take)
{
    if (pattern->is_waiting && host_has_passed(newest_of(pattern)->end) != ORDERED) {
        write_out(pattern, newest_of(pattern), take);
    }
    pattern->is_waiting = false;
}

void pattern_free(struct pattern *pattern, access_taker take)
{
    write_out_waiting(pattern, take);
    for (size_t i = 0; i < KEPT_REPEATS; i++) {
        if (may_be_running(&pattern->repeats[i])) {
            write_out(pattern, &pattern->repeats[i], NULL);
        }
    }
    for (size_t i = 0; i < pattern->claims.count; i++) {
        intervals_remove(&claims, &pattern->claims.items[i].node);
    }
    size_t place = 0;
    while (patterns.items[place] != pattern) {
        place++;
    }
    patterns.items[place] = patterns.items[--patterns.count];
    heap_free(pattern->claims.items);
    heap_free(pattern->ops);
    heap_free(pattern);
}

static struct claim *found_claim(size_t index)
{
    return CONTAINER_OF(found.items[index], struct claim, node);
}

static bool may_race(const struct claim *claim, enum direction direction,
                     const struct stream *stream)
{
    if (!claim->pattern->is_waiting || !((claim->direction | direction) & WRITES)) {
        return false;
    }
    struct moment end = newest_of(claim->pattern)->end;
    return (stream != NULL ? stream_has_passed(stream, end) : host_has_passed(end)) != ORDERED;
}

bool pattern_meets(const struct pattern *pattern, const struct stream *stream, range_test test)
{
    for (size_t i = 0; i < pattern->claims.count; i++) {
        const struct claim *own = &pattern->claims.items[i];
        if (test(own->node.range, own->direction, stream)) {
            return true;
        }
        intervals_find(&claims, own->node.range, &found);
        for (size_t j = 0; j < found.count; j++) {
            if (may_race(found_claim(j), own->direction, stream)) {
                return true;
            }
        }
    }
    return false;
}

void repeats_write_out_for(struct range range, enum direction direction,
                           const struct stream *stream, access_taker take)
{
    intervals_find(&claims, range, &found);
    for (size_t i = 0; i < found.count; i++) {
        if (may_race(found_claim(i), direction, stream)) {
            write_out_waiting(found_claim(i)->pattern, take);
        }
    }
}

void repeats_write_out_in(struct range range, bool makes_stale, access_taker take)
{
    intervals_find(&claims, range, &found);
    for (size_t i = 0; i < found.count; i++) {
        found_claim(i)->pattern->is_stale |= makes_stale;
        write_out_waiting(found_claim(i)->pattern, take);
    }
}

static void list_ops_of(const struct pattern *pattern, const struct repeat *repeat,
                        issued_op_array *list)
{
    for (size_t i = 0; i < pattern->op_count; i++) {
        struct op op = repeat_op(repeat, pattern->ops[i]);
        APPEND(*list, issued_op_of(&op, moment_of(repeat, pattern->ops[i])));
    }
}

void repeats_list_ops(issued_op_array *list)
{
    for (size_t i = 0; i < patterns.count; i++) {
        const struct pattern *pattern = patterns.items[i];
        for (size_t j = 0; j < KEPT_REPEATS; j++) {
            if (may_be_running(&pattern->repeats[j])) {
                list_ops_of(pattern, &pattern->repeats[j], list);
            }
        }
    }
}

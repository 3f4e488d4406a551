/*
 * Replays whose accesses are not put on record one by one. A graph makes the same accesses in each
 * launch, so one pattern stands for them all: its ops, and the ranges that they claim. A replay is
 * written out only if other work meets those ranges and may not come after it. The next launch of
 * the graph supersedes it, so each graph has at most one that waits.
 */
#ifndef GUARD_REPEATS_H
#define GUARD_REPEATS_H

#include "common/model/progress.h"
#include "reducers/order/issued_ops.h"
#include "reducers/order/sides.h"

enum {
    MAX_BRANCHES = 64
};

/* One launch of a graph. */
struct repeat {
    struct stamp launch;
    uint64_t first_index;
    struct moment end;
    uint64_t unseen_waits;
    uint32_t branch_count;
    struct repeat_branch {
        struct stream *stream; /* the first is the stream of the launch */
        uint64_t start;        /* the tick before its first op */
    } branches[MAX_BRANCHES];
};

struct repeated_op {
    const struct op *captured;
    uint32_t number; /* in the order of capture */
    uint32_t branch;
    uint32_t ticks; /* the ops of its branch, up to and with it */
};

/* The op as that launch issues it. It shares the captured op's accesses. */
struct op repeat_op(const struct repeat *repeat, struct repeated_op op);

struct pattern;

/* Takes the array over. The captured ops must outlive the pattern. */
struct pattern *pattern_create(struct repeated_op *ops, size_t count);

/* Whether memory that it claims has been allocated or freed since it was made. */
bool pattern_is_stale(const struct pattern *pattern);

/* For each launch of its graph, whether that is put off or not. */
void pattern_note_launch(struct pattern *pattern);

/* The rest is for order.c, which gives the function that puts an access on record. */
typedef void (*access_taker)(const struct race_side *, struct moment, uint64_t unseen_waits);
typedef bool (*range_test)(struct range, enum direction, const struct stream *);

bool patterns_exist(void);
void pattern_free(struct pattern *pattern, access_taker take);
void pattern_put_off(struct pattern *pattern, const struct repeat *repeat);

/* Whether the test holds for a range that it claims, or a waiting replay may race with one. */
bool pattern_meets(const struct pattern *pattern, const struct stream *stream, range_test test);

/* Writes out the replays that such an access may race with. Without a stream, it is the host's. */
void repeats_write_out_for(struct range range, enum direction direction,
                           const struct stream *stream, access_taker take);

/* Writes out all that claim part of the range. */
void repeats_write_out_in(struct range range, bool makes_stale, access_taker take);

/* Appends the ops of the replays that were put off, with some that are over by now. */
void repeats_list_ops(issued_op_array *list);

#endif

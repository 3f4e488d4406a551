/* What a replay that repeats an earlier one comes to, so that most of its ops need no look. */
#ifndef GUARD_GRAPHS_SHORT_CUT_H
#define GUARD_GRAPHS_SHORT_CUT_H

#include "reducers/graphs/plan.h"

/* A buffer that the job holds, and what a replay does to it. */
struct touch {
    uint64_t address;
    bool is_updated; /* by an optimizer */
    bool gets_new_data;
};

struct short_cut {
    struct pattern *pattern;
    uint64_t harmless_work;
    ARRAY_OF(uint32_t) stops; /* the ops that do more than use device memory, by number */
    ARRAY_OF(struct touch) touches;
    uint64_t counts[COUNTER_COUNT]; /* of all the other ops */
    struct repeated_op last_op;
    uint32_t branch_ticks[MAX_BRANCHES];
};

/* Just after a replay that had no race and began with that index. NULL if there can be none. */
struct short_cut *short_cut_create(const struct plan *plan, uint64_t first_index);
void short_cut_free(struct short_cut *cut);

/* For each launch. Frees it and returns NULL if the memory under the graph has changed. */
struct short_cut *short_cut_for_launch(struct short_cut *cut);

/* Whether a replay that begins now on the stream has nothing to show that the last had not. */
bool short_cut_is_open(struct short_cut *cut, const struct stream *stream);

/* After its stops, once the branches are joined: does what all the other ops would have. */
void short_cut_take(const struct short_cut *cut, struct repeat *repeat);

#endif

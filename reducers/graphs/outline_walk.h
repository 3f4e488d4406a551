/* Takes one replay through its graph's outline: makes the versions, and posts their scans. */
#ifndef GUARD_GRAPHS_OUTLINE_WALK_H
#define GUARD_GRAPHS_OUTLINE_WALK_H

#include "reducers/graphs/outline.h"

/* Only one may be under way. */
struct outline_walk {
    const struct plan *plan;
    const struct outline *outline;
    const struct repeat *repeat;
    const struct scan_poster *poster;
    size_t next_station;
    struct op op; /* of the last station, and so often of the next */
};

void outline_walk_begin(struct outline_walk *walk);

/* Before an op that is judged by itself: deals with the ops before it. */
void outline_walk_to(struct outline_walk *walk, size_t number);
void outline_walk_end(struct outline_walk *walk);

#endif

/* Chooses the two things that "guard compare" compares, from what the user named. */
#ifndef GUARD_TRACES_SIDES_H
#define GUARD_TRACES_SIDES_H

#include "command/traces/first_difference.h"

enum {
    EVERY_STEP = -1
};

struct side {
    const char *folder;
    const char *run; /* NULL until it is chosen */
    int64_t step;
    struct traces traces; /* of every run in the folder, unless the user named one */
};

/* Reads the traces and fills in the defaults. Returns false after saying what is wrong. */
bool sides_choose(struct side sides[SIDES]);

/* NULL if the side's run has no trace of that rank. */
const struct trace *side_trace(const struct side *side, int rank);

/* The lowest rank of either side from this one on, or -1. */
int64_t sides_rank_from(const struct side sides[SIDES], int64_t lowest);

#endif

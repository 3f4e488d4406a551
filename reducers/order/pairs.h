/* What to make of two conflicting accesses that no wait orders, though a query may. */
#ifndef GUARD_PAIRS_H
#define GUARD_PAIRS_H

#include "reducers/order/sides.h"

enum pair_verdict {
    PAIR_IS_FINE,
    PAIR_IS_COUNTED,    /* only a query orders it, most likely on purpose */
    PAIR_IS_NOTED,      /* the same, and worth a note besides */
    PAIR_IS_DISTRUSTED, /* the same, and the user wants an error */
    PAIR_MAY_RACE,      /* only a query orders it, most likely by luck */
    PAIR_RACES,
};

struct pair {
    const struct race_side *earlier;
    const struct race_side *later;
    struct moment earlier_moment;
    const struct stream *later_stream; /* NULL for the host */
    enum ordering ordering;
    bool surely_overlaps; /* whichever part of its view the later one uses, some such pair does */
};

/* Makes an error of every pair in one buffer that only the job's queries order. */
void pairs_distrust_queries(void);

/* NCCL's watchdog keeps the tensors of the call at this site until it has seen the work finish. */
void pairs_note_collective(const struct site *site);
bool is_site_of_collective(const struct site *site);

/* Whether the earlier access was to a tensor whose memory the later one reuses or frees. */
bool pair_outlives_tensor(const struct pair *pair);

enum pair_verdict pair_verdict_of(const struct pair *pair);

#endif

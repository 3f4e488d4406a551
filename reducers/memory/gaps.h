/* The parts of a tensor that hold garbage. */
#ifndef GUARD_GAPS_H
#define GUARD_GAPS_H

#include "common/model/view.h"

enum {
    MAX_GAPS = 32
};

/* Exact below the horizon, which comes down when there are too many. Nothing is known past it. */
struct gaps {
    uint64_t horizon;
    size_t count;
    struct range ranges[MAX_GAPS]; /* by rising address */
};

/* Behind all the others. */
void gaps_append(struct gaps *gaps, struct range range);

void gaps_fill(struct gaps *gaps, const struct view *written);

/* The rest take views that are nested. This gives the first gap that meets one, or NULL. */
const struct range *gaps_first_in(const struct gaps *gaps, const struct view *view);

/* The first gap that shares a line along the axis with bytes that are no garbage, or NULL. */
const struct range *gaps_first_along(const struct gaps *gaps, const struct view *view,
                                     struct axis axis);

/* Where the gaps of a view end up when its elements go in order to a dense one with as many. */
void gaps_carry(const struct gaps *gaps, const struct view *from, uint32_t from_element_size,
                const struct view *to, uint32_t to_element_size, struct gaps *carried);

#endif

/* Tells whether a number has jumped far above its own latest values. */
#ifndef GUARD_RECENT_RANGE_H
#define GUARD_RECENT_RANGE_H

#include "common/results/gauges.h"

enum {
    RECENT_VALUES = 128
};

/* A zeroed one is empty. */
struct recent_range {
    double values[RECENT_VALUES];
    uint64_t count; /* of all that were ever added */
};

/* Judges a finite value, which then belongs to the range: a new level is only one jump. */
struct jump recent_range_add(struct recent_range *range, enum gauge gauge, double value);

#endif

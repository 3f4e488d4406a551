/* Abs max over the columns of steps, for each series of a few chosen processes. */
#ifndef GUARD_HTML_CURVES_H
#define GUARD_HTML_CURVES_H

#include "command/html/plot.h"
#include "common/containers/array.h"

struct curve {
    json_t *series;
    double limit; /* of its type */
    struct levels abs_max;
    uint8_t health[MAX_COLUMNS];
    double peak;
    double urgency;
    size_t position; /* in the order of reading */
};

struct curves {
    ARRAY_OF(struct curve *) all; /* the most urgent first */
};

struct curves curves_of(const struct page *page);
void curves_free(struct curves *curves);

#endif

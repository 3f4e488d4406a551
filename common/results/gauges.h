/* The two numbers that tell how training goes, and what is known of a jump in them. */
#ifndef GUARD_GAUGES_H
#define GUARD_GAUGES_H

#include "common/base/support.h"

enum gauge {
    GAUGE_LOSS, /* the sum over the backward passes before an optimizer's step, without any loss
                   scale */
    GAUGE_GRADIENT_NORM,
    GAUGE_COUNT
};

/* As the log has it. */
static inline const char *gauge_field(enum gauge gauge)
{
    return gauge == GAUGE_LOSS ? "loss" : "gradient_norm";
}

static inline const char *gauge_name(enum gauge gauge)
{
    return gauge == GAUGE_LOSS ? "loss" : "gradient norm";
}

/* A value, and the range of those before it. */
struct jump {
    bool has_jumped;
    double value;
    double low;
    double high;
};

/* Where an op's outputs got their size from. */
enum rise {
    RISE_UNKNOWN,
    RISE_IN_INPUTS,
    RISE_IN_OP,
};

struct spike_evidence {
    struct jump gauges[GAUGE_COUNT];
    struct jump abs_max; /* of the first op in a module that left its range, if that is known */
    enum rise rise;
    bool is_watch_mode;
};

#endif

/* Warns of a loss or a gradient norm that jumps far outside its recent range. */
#ifndef GUARD_SPIKES_H
#define GUARD_SPIKES_H

#include "reducers/values/op_ranges.h"

struct reading {
    bool is_known;
    double value;
    struct op_label op; /* that handed it over last */
};

/* The backward passes that lead up to an optimizer's step. A GAN has two in each of its own. */
struct update {
    uint32_t step;
    uint64_t kind; /* equal for updates with the same backward passes */
    struct reading readings[GAUGE_COUNT];
    struct departure forward; /* the first of each pass in its step */
    struct departure backward;
};

/* In their order. Returns whether this one is a spike. */
bool spikes_judge(const struct update *update);

#endif

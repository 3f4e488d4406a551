/* Warns of a loss or a gradient norm that jumps far outside its recent range. */
#ifndef GUARD_SPIKES_H
#define GUARD_SPIKES_H

#include "reducers/values/op_ranges.h"

struct reading {
    bool is_known;
    double value;
    struct op_label op; /* that handed it over last */
};

/* All that is known of a step that is over. */
struct gauged_step {
    uint32_t step;
    uint64_t kind; /* equal for steps with the same backward passes, as a GAN has two sorts */
    struct reading readings[GAUGE_COUNT];
    struct departure forward; /* the first of each pass */
    struct departure backward;
};

/* In the order of the steps. Returns whether this one is a spike. */
bool spikes_judge(const struct gauged_step *step);

#endif

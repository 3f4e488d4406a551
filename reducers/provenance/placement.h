/*
 * Where a bad value was born, if that was among ops that watch mode did not scan.
 *
 * A bad value spreads. So an op is cleared if a tensor that was seen clean was computed from its
 * output. The suspects are the other ops that the value goes back to, and of those the ones that
 * the most bad tensors go back to. This never decides whether a value is an error.
 */
#ifndef GUARD_PLACEMENT_H
#define GUARD_PLACEMENT_H

#include "common/results/placement.h"
#include "reducers/provenance/dataflow.h"

struct placed_birth {
    struct placement placement;
    struct bad_elements first_bad;
    struct placed_op likeliest;
};

/* For a node that was seen bad. False if it has been forgotten. */
bool place_birth(uint64_t node, struct placed_birth *birth);

/* For the lists of hidden ops. The suspects come newest first. */
void placement_add_suspect(struct placement *placement, struct placed_op op);

#endif

/* The way that a bad value took from its origin: the first op in each module that it passed. */
#ifndef GUARD_VALUE_PATH_H
#define GUARD_VALUE_PATH_H

#include "common/results/finding.h"

struct trail;

/* Returns a reference to the trail with this op at its end. NULL is the empty trail. */
struct trail *trail_extend(struct trail *trail, const struct op_label *op);
struct trail *trail_hold(struct trail *trail);
void trail_release(struct trail *trail);

void trail_describe(const struct trail *trail, struct finding_path *path);

#endif

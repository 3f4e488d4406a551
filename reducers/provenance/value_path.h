/* The way that a bad value took from its origin: the first op in each module that it passed. */
#ifndef GUARD_VALUE_PATH_H
#define GUARD_VALUE_PATH_H

#include "common/results/finding.h"

struct value_path;

/* Returns a reference to the path with this op at its end. NULL is the empty path. */
struct value_path *path_extend(struct value_path *path, const struct op_label *op);
struct value_path *path_hold(struct value_path *path);
void path_release(struct value_path *path);

void path_describe(const struct value_path *path, struct finding_path *hops);

#endif

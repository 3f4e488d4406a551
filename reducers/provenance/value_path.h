/* The way that a bad value took from its origin: the first op in each module that it passed. */
#ifndef GUARD_VALUE_PATH_H
#define GUARD_VALUE_PATH_H

#include "common/results/finding.h"

struct value_path;

/* What the ops on its way have made of a value. */
enum trait {
    TRAIT_MODEL = 1, /* a module computed on it, or an op that records gradients did */
    TRAIT_LOSS = 2,  /* it went through a loss function */
    TRAIT_GRADIENT = 4,
    TRAIT_RESULT = 8, /* it was computed on, outside all of these */
};

/* Returns a reference to the path with this op at its end. NULL is the empty path. */
struct value_path *path_extend(struct value_path *path, const struct op_label *op, unsigned traits);
unsigned path_traits(const struct value_path *path);
struct value_path *path_hold(struct value_path *path);
void path_release(struct value_path *path);

void path_describe(const struct value_path *path, struct finding_path *hops);

#endif

/* What watch mode knows of a birth that it did not see. */
#ifndef GUARD_RESULTS_PLACEMENT_H
#define GUARD_RESULTS_PLACEMENT_H

#include "common/results/summary.h"

enum {
    PLACEMENT_MAX_OPS = 64,
    PLACEMENT_PATH_SIZE = 256
};

struct placed_op {
    struct op_label label;
    uint64_t index;
};

struct placed_tensor {
    struct placed_op writer; /* has no name if there is no such tensor */
    struct tensor_summary summary;
};

struct placement {
    size_t op_count;
    uint64_t omitted_ops; /* they came before the first */
    struct placed_op ops[PLACEMENT_MAX_OPS];
    struct placed_tensor last_clean;
    struct placed_tensor first_bad;
    char within[PLACEMENT_PATH_SIZE]; /* the innermost module that holds all the ops, or empty */
};

#endif

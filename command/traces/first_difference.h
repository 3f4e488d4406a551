/* Finds where two traces of one rank part. */
#ifndef GUARD_FIRST_DIFFERENCE_H
#define GUARD_FIRST_DIFFERENCE_H

#include "command/traces/traces.h"

enum {
    SIDES = 2
};

enum difference_kind {
    DIFFERENCE_SEQUENCE,
    DIFFERENCE_BITS,
    DIFFERENCE_MAGNITUDE,
    DIFFERENCE_KIND_COUNT
};

struct first_difference {
    bool is_found;
    json_t *ops[SIDES];  /* NULL on a side whose step has ended */
    size_t output;       /* which of the ops' outputs, from 0 */
    const char *because; /* for magnitudes: "nan", "inf" or "abs_max" */
};

struct comparison {
    const struct trace *traces[SIDES];
    double factor;
    struct first_difference differences[DIFFERENCE_KIND_COUNT]; /* the first of each kind */
    uint64_t step_count;
    uint64_t op_count;
    uint64_t output_count;
    uint64_t uncompared_output_count; /* not scanned exactly on both sides */
    bool is_incomplete;               /* a message has said why */
};

/* Adds a step of each side to the comparison. Earlier steps go first. */
void compare_steps(struct comparison *comparison, const uint32_t steps[SIDES]);

bool comparison_has_parted(const struct comparison *comparison);
void comparison_free(struct comparison *comparison);

/* NULL past the last. */
const struct tensor_summary *output_of(const struct described_op *op, size_t number);

#endif

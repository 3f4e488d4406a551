/* An op with the statistics of its tensors: one frame of a finding, or one line of a trace. */
#ifndef GUARD_SUMMARY_H
#define GUARD_SUMMARY_H

#include "common/model/op.h"
#include "common/model/shape.h"

enum tensor_role {
    ROLE_WEIGHT,
    ROLE_INPUT,
    ROLE_OUTPUT,
    ROLE_COUNT
};

/* Which elements the statistics are of. */
enum extent {
    EXTENT_EXACT,     /* those that the op used */
    EXTENT_WIDER,     /* those and others of the same buffer, which may be garbage */
    EXTENT_UNSCANNED, /* there are no statistics */
};

struct tensor_summary {
    enum tensor_role role;
    enum extent extent;
    enum dtype dtype; /* a float type */
    uint64_t address;
    uint64_t element_count;
    struct shape shape;
    bool has_finite;
    double abs_min; /* of the finite elements */
    double abs_max;
    uint64_t nan_count;
    uint64_t inf_count;
    uint64_t checksum; /* of outputs only */
    uint64_t writer;   /* of the others only: the index of the op that wrote it, or 0 */
};

struct op_summary {
    _Atomic uint32_t references;
    uint64_t index; /* in the order of issue; ops on different streams are judged out of it */
    struct op_label label;
    size_t tensor_count;
    struct tensor_summary tensors[]; /* weights and inputs, then outputs */
};

/* The caller holds the one reference. Any thread may hold and release. */
struct op_summary *summary_create(size_t tensor_capacity);
struct op_summary *summary_hold(struct op_summary *summary);
void summary_release(struct op_summary *summary);

/* The place among these ops of the one that wrote an input or a weight, or else their count. */
size_t summary_that_wrote(const struct tensor_summary *tensor, struct op_summary *const *ops,
                          size_t count);

#endif

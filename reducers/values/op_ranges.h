/* Follows the abs max of each op in a module, to tell where a spike began. */
#ifndef GUARD_OP_RANGES_H
#define GUARD_OP_RANGES_H

#include "reducers/provenance/version.h"

/* An output that lies far above what its op has lately given. */
struct departure {
    struct jump abs_max;
    enum rise rise;
    struct op_label op;
    uint64_t index;
};

/* Adds a judged op to its range. If it has left that, returns true and fills in the departure. */
bool op_ranges_add(const struct pending_op *pending, struct departure *departure);

#endif

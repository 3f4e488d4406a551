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

/* In watch mode, a tensor that was scanned on its way from one block of the model to another. */
struct crossing {
    const struct op_label *writer;
    uint64_t index; /* of the writer */
    double abs_max;
    const char *next_block;
};

/* The same. A block answers for a jump only if what went into it was as usual. */
bool op_ranges_add_crossing(struct crossing crossing, struct departure *departure);

#endif

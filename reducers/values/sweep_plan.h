/*
 * Decides what watch mode sweeps. A sweep scans tensors that earlier ops left unscanned. Its
 * results go to the dataflow alone, where they place a fault, and no verdict waits for them.
 *
 *   Where a tensor goes from one block of the model to the next    that tensor
 *   At a loss, if the device finds it bad                          every live tensor
 *   Before gradients are clipped, if it finds their norm bad       those of this step
 */
#ifndef GUARD_SWEEP_PLAN_H
#define GUARD_SWEEP_PLAN_H

#include "reducers/provenance/dataflow.h"

enum {
    SWEEP_MAX_GATES = 4,
    SWEEP_MAX_TENSORS = 2048, /* an eighth of the slots */
};

struct swept_tensor {
    uint64_t node; /* or 0 */
    struct range range;
    enum dtype dtype;
    struct shape shape;
    const char *next_block; /* of a crossing */
};

/* The first few are gates: single numbers, one of which must be bad for the rest to be read. */
struct sweep_plan {
    size_t gate_count;
    size_t count;
    bool ends_look; /* something crosses into the op, whether or not it is to be scanned */
    struct swept_tensor tensors[SWEEP_MAX_GATES + SWEEP_MAX_TENSORS];
};

/* There is one plan, which this empties. */
struct sweep_plan *sweep_plan_begin(void);

/* Before a mark of the loss, or an op that was chosen for a look. */
const struct sweep_plan *plan_sweep(const struct op *op);

static inline bool swept_tensor_is(const struct swept_tensor *tensor, struct range range,
                                   enum dtype dtype)
{
    return tensor->range.start == range.start && tensor->range.end == range.end &&
           tensor->dtype == dtype;
}

/* For a crossing that was planned too late, and is left to later sweeps. */
void sweep_note_unscanned(const struct swept_tensor *tensor);

void sweep_note_result(const struct swept_tensor *tensor, const struct bad_elements *found,
                       bool is_gated);

#endif

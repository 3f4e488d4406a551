/* The ops that were judged last, for the frames of findings and for traces. */
#ifndef GUARD_RECENT_OPS_H
#define GUARD_RECENT_OPS_H

#include "common/results/summary.h"

struct pending_op;
struct version;

/* Oldest first. It holds its items. */
struct frames {
    struct op_summary **items;
    size_t count;
};

void recent_ops_set_depth(size_t depth);

/* Whether anything would show an op of this step. */
bool recent_ops_wants(uint32_t step);

/*
 * Few ops are ever shown, so the op itself is kept, and summed up on demand. It is added as its
 * judging begins, and if that returns true it must be handed over once it has been judged.
 */
bool recent_ops_add(struct pending_op *pending);
void recent_ops_take_over(struct pending_op *pending);

/* Hands the trace the ops that were waiting for their module's name. */
void recent_ops_flush(void);

/* The weights become known just after the first op that uses one. */
void recent_ops_mark_weight(struct range range);

/* The recent ops that were issued no later than this one, back to the last unsampled one. */
struct frames recent_ops_up_to(uint64_t index);
/* The same, ending with the op that wrote it, even if that was never among them. */
struct frames recent_ops_ending_with(struct version *version);

struct frames frames_copy(struct frames frames);
void frames_free(struct frames frames);

#endif

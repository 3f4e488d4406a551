/*
 * Compiled code calls no modules, so its ops show no block of the model. What they read does: a
 * block's weights, or in the backward pass what the block has used in the forward pass. The ops
 * that follow belong to the same block, until one shows another.
 */
#ifndef GUARD_GRAPHS_BLOCKS_H
#define GUARD_GRAPHS_BLOCKS_H

#include "common/model/op.h"

/* Where the ops of one capture have got to. */
struct block_trail {
    const struct module *block; /* or NULL */
    const struct module *caller;
};

/* The buffer at this address is a weight of that block, or with NULL of none. */
void blocks_note_weight(uint64_t address, const struct module *block);

/* For each captured op in turn. It may give the op a block for its module. */
void blocks_place_op(struct block_trail *trail, struct op *op);

#endif

/*
 * multi_tensor_apply. One launch takes chunks of many tensors from up to five lists, and each block
 * of the grid names its tensor and its chunk. DeepSpeed has a copy, with other parameters.
 */
#ifndef GUARD_TENSOR_LISTS_H
#define GUARD_TENSOR_LISTS_H

#include "reducers/operands/footprint.h"

enum {
    MAX_LISTS = 5
};

/* Where things are in the parameter that holds the lists. */
struct lists {
    const struct launch *launch;
    size_t parameter;
    uint64_t depth;
    uint64_t chunk_elements;
    uint64_t max_tensors;
    uint64_t max_blocks;
    uint64_t tensor_index_size;
    uint64_t count_size;
    uint64_t counts_offset;
    uint64_t steps_offset; /* 0 unless each tensor has a step counter */
    uint64_t tensor_of_block_offset;
    uint64_t chunk_of_block_offset;
};

/* What a functor does with each list. A direction of 0 leaves the list out. */
struct list_uses {
    enum certainty certainty;
    enum direction directions[MAX_LISTS];
    struct element elements[MAX_LISTS];
    bool has_one_element[MAX_LISTS]; /* in each tensor, which every chunk then uses */
};

struct chunk {
    uint64_t tensor; /* counted from the first of the whole list, which may span launches */
    uint64_t index;
};

/* False for a layout that is not known. The functor is the next parameter. */
bool lists_find(const struct launch *launch, struct lists *lists);

void lists_add(struct op *op, const struct lists *lists, const struct list_uses *uses);

/* Only for lists without scalars, as the others do not say which tensor they start at. */
struct chunk lists_chunk_of_block(const struct lists *lists, uint64_t block);

#endif

/* Exact footprints from PyTorch's TensorIterator, which drives about nine launches in ten. */
#ifndef GUARD_ITERATOR_H
#define GUARD_ITERATOR_H

#include "common/op.h"

enum {
    ITERATOR_MAX_OPERANDS = 12
};

struct operand {
    uint64_t data;
    struct access access;
};

/* The operands in device memory of the iterator that this thread last asked for its output. */
struct iterator_snapshot {
    size_t operand_count;
    struct operand operands[ITERATOR_MAX_OPERANDS];
};

typedef void *(*data_ptr_function)(const void *iterator, int64_t operand);

void iterator_take_snapshot(const void *iterator, data_ptr_function data_ptr,
                            struct iterator_snapshot *snapshot);

struct launch;

enum iterator_use {
    ITERATES,
    GATHERS,  /* it reads some operands at offsets that only it knows */
    SCATTERS, /* it may write so too */
    HIDES_AN_OPERAND,
};

/* Adds the operands to the op if they are this launch's. Needs the reducers' lock. */
bool iterator_footprint(struct op *op, const struct launch *launch,
                        const struct iterator_snapshot *snapshot, enum iterator_use use);

#endif

/* The operands of PyTorch's TensorIterator, as plain data. */
#ifndef GUARD_ITERATOR_SNAPSHOT_H
#define GUARD_ITERATOR_SNAPSHOT_H

#include "common/model/op.h"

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

#endif

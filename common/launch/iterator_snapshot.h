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

/* Says once that the iterator is not as expected. No snapshot is taken from then on. */
void iterator_step_down(const char *disagreement);
bool iterator_has_stepped_down(void);

#endif

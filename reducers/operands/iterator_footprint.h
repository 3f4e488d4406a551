/* Exact footprints from PyTorch's TensorIterator. */
#ifndef GUARD_ITERATOR_FOOTPRINT_H
#define GUARD_ITERATOR_FOOTPRINT_H

#include "common/launch/launch.h"

enum iterator_use {
    ITERATES,
    GATHERS,  /* it reads some operands at offsets that only it knows */
    SCATTERS, /* it may write so too */
    HIDES_AN_OPERAND,
};

/* Adds the operands to the op if they are this launch's. Needs the engine's lock. */
bool iterator_footprint(struct op *op, const struct launch *launch,
                        const struct iterator_snapshot *snapshot, enum iterator_use use);

#endif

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
bool iterator_footprint(struct op *op, const struct launch *launch, enum iterator_use use);

/* Whether the launch was given every operand. It needs no lock. */
bool iterator_is_of_launch(const struct launch *launch);

/* Holds a footprint that was taken from the iterator alone against the memory map. */
void iterator_verify_footprint(struct op *op);

#endif

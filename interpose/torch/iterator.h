/* Reads the operands of PyTorch's TensorIterator, which drives about nine launches in ten. */
#ifndef GUARD_ITERATOR_H
#define GUARD_ITERATOR_H

#include "common/launch/iterator_snapshot.h"

typedef void *(*data_ptr_function)(const void *iterator, int64_t operand);

void iterator_take_snapshot(const void *iterator, const void *first_data,
                            data_ptr_function data_ptr, struct iterator_snapshot *snapshot);

#endif

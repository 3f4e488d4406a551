/* The blocks of PyTorch's allocator, and the tensors that are born in them. */
#ifndef GUARD_ADAPTER_H
#define GUARD_ADAPTER_H

#include "common/model/shape.h"

void block_note_tensor(uint64_t address, struct tensor tensor);

#endif

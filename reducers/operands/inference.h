/* The footprint of any kernel, as far as its parameters suggest one. It is never exact. */
#ifndef GUARD_INFERENCE_H
#define GUARD_INFERENCE_H

#include "reducers/operands/footprint.h"

void infer_footprint(struct op *op, const struct launch *launch);

/* The same one word at a time. The first must be called before the other two. */
void infer_begin(const struct launch *launch);
void infer_word(struct op *op, const struct launch *launch, size_t parameter, size_t offset);

/* Whether the thread count, a parameter or the product of two says "this many elements". */
bool launch_is_sized_for(const struct launch *launch, uint64_t elements);

/* What the kernel's PTX does with a parameter, or 0 if that is not known. */
enum direction traced_direction(const struct kernel *kernel, size_t index);

/* Addresses are kept as pointers, in structs, as 64-bit integers or as plain bytes. */
bool may_hold_pointers(struct element element);

/* Adds an access to somewhere between an address and the end of its buffer, if it has one. */
void infer_located(struct op *op, uint64_t address, enum dtype dtype, enum direction direction);

#endif

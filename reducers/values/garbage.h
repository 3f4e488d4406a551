/*
 * Follows the unwritten part of a partly written tensor, whatever it holds. Padding may be copied,
 * sent and computed on element by element or row by row, since it stays apart and is cut off later.
 * What is summed together with written elements is no padding.
 */
#ifndef GUARD_GARBAGE_H
#define GUARD_GARBAGE_H

#include "reducers/memory/memory.h"

/* Whether garbage_follow has anything to do for this access to the block. */
static inline bool garbage_concerns(const struct buffer *block, const struct access *access)
{
    return block->garbage != NULL || (!block->is_written && access->direction & WRITES &&
                                      view_size(&access->view) < block->tensor.bytes);
}

/* To be called before the memory map hears of the op's writes. */
void garbage_follow(const struct op *op);

#endif

/*
 * multi_tensor_apply, the kernel of the foreach operators and the fused optimizers. One launch
 * takes chunks of many tensors, and a large tensor takes many launches. To scan whole tensors
 * behind each would cost their square, so the chunks are read from the launch. DeepSpeed has a copy
 * of it.
 */
#ifndef GUARD_TENSOR_LISTS_H
#define GUARD_TENSOR_LISTS_H

#include "common/launch/launch.h"

/* Returns how many parameters it has accounted for: 0 for another kernel, or an unknown layout. */
size_t tensor_lists_footprint(struct op *op, const struct launch *launch);

#endif

/* A micro-batch is a backward pass from a loss, with the forward pass before it. No locks. */
#ifndef GUARD_MICRO_BATCHES_H
#define GUARD_MICRO_BATCHES_H

#include "common/base/support.h"

/* One that starts from no loss, as in a pipeline's earlier stages, gets no number. */
void micro_batches_note_backward(bool is_from_loss);

/* An optimizer has stepped, or the job has begun a step. */
void micro_batches_begin_again(void);

/*
 * The last that had begun its backward pass by the op with this index, counted from 1 since they
 * last began again. It is 0 if there is none, and in a job that has never accumulated.
 */
uint32_t micro_batch_at(uint64_t index);

/* The one that is to begin it next. It is 0 for the first, since the op may be an evaluation's. */
uint32_t micro_batch_after(uint64_t index);

#endif

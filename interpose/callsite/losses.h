/* Notices a job that trains on a loss which the guard never sees. */
#ifndef GUARD_LOSSES_H
#define GUARD_LOSSES_H

#include "common/model/op.h"

/* The name of the op that looks at a loss. */
#define LOSS_READER "the backward pass"

/* These are called with the GIL, so by one thread at a time. */
void losses_note_loss(void);
void losses_note_optimizer_step(void);

/* Once for each backward pass whose gradients go to the weights. */
enum root losses_next_root(void);

/* At exit. */
void losses_finish(void);

#endif

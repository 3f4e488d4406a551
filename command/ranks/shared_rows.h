/* Bounds the memory of a large folder's rounds. The ranks of a healthy job log the same rows. */
#ifndef GUARD_RANKS_SHARED_ROWS_H
#define GUARD_RANKS_SHARED_ROWS_H

#include "command/ranks/model.h"

/*
 * Leaves the rounds that are older than every log is sure to keep to their digests, and shares the
 * rest with the processes that have the same. Several threads may call it.
 */
void rows_share(struct process *process);

/* Before a process is freed. It does nothing to one that has shared nothing. */
void rows_release(struct process *process);

#endif

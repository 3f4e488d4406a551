/* Numbers each communicator's rounds, and notes what the scans showed of them. It does no I/O. */
#ifndef GUARD_COLLECTIVE_CALLS_H
#define GUARD_COLLECTIVE_CALLS_H

#include "reducers/collectives/communicators.h"

struct pending_op;

/*
 * These take the communicators' lock. A round is opened before its call, which may never return,
 * and is then known by its op's index. The rounds of one NCCL group give the same `group`.
 */
void round_open(uintptr_t communicator, const struct round_call *call, const struct op *op,
                uint64_t group);

/* NCCL refused the call, so the next one gets its number. The newest goes first. */
void round_withdraw(uint64_t op_index);

/* There will be no scans of it. */
void round_give_up(uint64_t op_index);

/* For every op, once it has been judged. */
void rounds_note_op(const struct pending_op *pending);

/* It names none if the op was no round, or was one too long ago. */
struct round_name round_of_op(uint64_t op_index);

/* What is scanned after an error or an abort is garbage. An abort of nothing is no failure. */
void rounds_abandon(uintptr_t communicator, bool is_error);

/* With the lock, before the communicator is freed. */
void rounds_forget(struct communicator *communicator);

static inline struct round *round_at(const struct round_lane *lane, uint64_t position)
{
    return &lane->rounds[position & (lane->capacity - 1)];
}

static inline uint64_t oldest_position(const struct round_lane *lane)
{
    return lane->opened - min_u64(lane->opened, ROUND_WINDOW);
}

#endif

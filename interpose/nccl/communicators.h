/*
 * Handlers for the calls that make communicators. Each gets an id that all its ranks work out
 * alike from the call's arguments, with no traffic between them.
 */
#ifndef GUARD_INTERPOSE_COMMUNICATORS_H
#define GUARD_INTERPOSE_COMMUNICATORS_H

#include <nccl.h>

#include "common/model/collective_call.h"
#include "interpose/call/call.h"

void on_communicator_init(struct call *call, const ncclComm_t *result, int size, int rank,
                          const ncclUniqueId *ids, int id_count);
void on_communicator_init_all(struct call *call, const ncclComm_t *results, int size);
void on_communicator_split(struct call *call, ncclComm_t parent, int colour,
                           const ncclComm_t *result);
void on_communicator_shrink(struct call *call, ncclComm_t parent, const int *excluded,
                            int excluded_count, const ncclComm_t *result, int flags);
void on_communicator_grow(struct call *call, ncclComm_t parent, int size, const ncclUniqueId *id,
                          int rank, const ncclComm_t *result);

/* After a group or a non-blocking call, whose communicators NCCL hands out only as it ends. */
void communicators_collect_group(const struct call *call);
void communicators_collect_children(ncclComm_t parent);

/* False if NCCL cannot say. Only the first use of a communicator asks it. */
bool communicator_find_ranks(struct call *call, ncclComm_t handle, int *rank, int *size);

void on_communicator_end(ncclComm_t communicator);

/* For the calls that cut its work short, and those that end it as well. */
void on_communicator_revoke(ncclComm_t communicator);
void on_communicator_abort(ncclComm_t communicator);

#endif

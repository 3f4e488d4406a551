/* Handlers for NCCL. Its work is known from the job's calls, never from its kernels. */
#ifndef GUARD_COLLECTIVES_H
#define GUARD_COLLECTIVES_H

#include <nccl.h>

#include "common/model/collective_call.h"
#include "interpose/call/call.h"

/* How many times `count` elements one side of a collective holds on this rank. */
enum share {
    SHARE_NONE,
    SHARE_ONE,
    SHARE_EVERY_RANK,
    SHARE_ONE_AT_ROOT,
    SHARE_EVERY_RANK_AT_ROOT,
};

struct collective_call {
    enum round_kind kind;
    const void *send;
    enum share sent;
    void *receive;
    enum share received;
    size_t count;
    ncclDataType_t type;
    bool has_root;
    int root; /* or the peer */
    bool reduces;
    ncclRedOp_t reduction;
};

void on_collective(struct call *call, struct collective_call collective, ncclComm_t communicator,
                   cudaStream_t stream);
void on_group_start(struct call *call);
void on_group_end(struct call *call);

/* Closes a group without running it. */
void on_group_simulate_end(struct call *call);

/* A non-blocking communicator's work is on its streams only once this has reported success. */
void on_async_error_query(struct call *call, ncclComm_t communicator, const ncclResult_t *state);
#endif

/* The wrapped functions of NCCL. */
#include "interpose/core/wrap.h"
#include "interpose/nccl/collectives.h"
#include "interpose/nccl/communicators.h"

// clang-format off
#define NCCL_NAMED(function, shown, handler, ...) \
    CHECK_SIGNATURE(__typeof__(&(function)), ncclResult_t, __VA_ARGS__) \
    FORWARDER(forward_##function, ncclResult_t, ncclSystemError, handler, __VA_ARGS__) \
    PLAIN_EXPORT(function, #function, forward_##function, ncclResult_t, \
                 (.name = (shown), .layer = LAYER_LIBRARY), __VA_ARGS__)
#define NCCL(function, ...) NCCL_NAMED(function, #function, __VA_ARGS__)

#define ON_COLLECTIVE(round, fields) \
    on_collective(call, (struct collective_call){.kind = (round), .count = count, .type = type, \
                                                 UNPACK fields}, \
                  communicator, stream)
#define WHERE (ncclComm_t, communicator), (cudaStream_t, stream)

#define COLLECTIVE(function, round, fields, ...) \
    NCCL(function, ON_COLLECTIVE(round, fields), __VA_ARGS__, WHERE)

/* With its form of NCCL 2.32, which ends in a configuration. A job's NCCL may be the newer one. */
#if NCCL_VERSION_CODE < NCCL_VERSION(2, 32, 0)
typedef struct collective_config ncclCollConfig_t;
#endif
#define TUNING (const ncclCollConfig_t *, tuning)
#define TUNABLE(function, round, fields, ...) \
    COLLECTIVE(function, round, fields, __VA_ARGS__) \
    ncclResult_t function##Config(PARAMETERS(__VA_ARGS__, WHERE, TUNING)); \
    NCCL_NAMED(function##Config, #function, ON_COLLECTIVE(round, fields), \
               __VA_ARGS__, WHERE, TUNING)

#define BUFFERS (const void *, send), (void *, receive), (size_t, count), (ncclDataType_t, type)
#define SIDES(from, to) .send = send, .sent = (from), .receive = receive, .received = (to)
#define REDUCING .reduces = true, .reduction = operation
#define WITH(rank) .has_root = true, .root = (rank)

TUNABLE(ncclAllGather, ROUND_ALL_GATHER, (SIDES(SHARE_ONE, SHARE_EVERY_RANK)), BUFFERS)
TUNABLE(ncclAlltoAll, ROUND_ALL_TO_ALL, (SIDES(SHARE_EVERY_RANK, SHARE_EVERY_RANK)), BUFFERS)
TUNABLE(ncclAllReduce, ROUND_ALL_REDUCE, (SIDES(SHARE_ONE, SHARE_ONE), REDUCING),
    BUFFERS, (ncclRedOp_t, operation))
TUNABLE(ncclReduceScatter, ROUND_REDUCE_SCATTER, (SIDES(SHARE_EVERY_RANK, SHARE_ONE), REDUCING),
    BUFFERS, (ncclRedOp_t, operation))
TUNABLE(ncclReduce, ROUND_REDUCE, (SIDES(SHARE_ONE, SHARE_ONE_AT_ROOT), REDUCING, WITH(root)),
    BUFFERS, (ncclRedOp_t, operation), (int, root))
TUNABLE(ncclBroadcast, ROUND_BROADCAST, (SIDES(SHARE_ONE_AT_ROOT, SHARE_ONE), WITH(root)),
    BUFFERS, (int, root))
TUNABLE(ncclGather, ROUND_GATHER, (SIDES(SHARE_ONE, SHARE_EVERY_RANK_AT_ROOT), WITH(root)),
    BUFFERS, (int, root))
TUNABLE(ncclScatter, ROUND_SCATTER, (SIDES(SHARE_EVERY_RANK_AT_ROOT, SHARE_ONE), WITH(root)),
    BUFFERS, (int, root))
COLLECTIVE(ncclBcast, ROUND_BROADCAST,
    (.send = buffer, .sent = SHARE_ONE_AT_ROOT, .receive = buffer, .received = SHARE_ONE, WITH(root)),
    (void *, buffer), (size_t, count), (ncclDataType_t, type), (int, root))
COLLECTIVE(ncclSend, ROUND_SEND, (.send = send, .sent = SHARE_ONE, WITH(peer)),
    (const void *, send), (size_t, count), (ncclDataType_t, type), (int, peer))
COLLECTIVE(ncclRecv, ROUND_RECEIVE, (.receive = receive, .received = SHARE_ONE, WITH(peer)),
    (void *, receive), (size_t, count), (ncclDataType_t, type), (int, peer))

NCCL(ncclGroupStart, on_group_start(call))
NCCL(ncclGroupEnd, on_group_end(call))
NCCL(ncclGroupSimulateEnd, on_group_simulate_end(call), (ncclSimInfo_t *, information))
NCCL(ncclCommGetAsyncError, on_async_error_query(call, communicator, state),
    (ncclComm_t, communicator), (ncclResult_t *, state))
NCCL(ncclCommDestroy, on_communicator_end(communicator), (ncclComm_t, communicator))
NCCL(ncclCommAbort, on_communicator_abort(communicator), (ncclComm_t, communicator))

#define RESULT (ncclComm_t *, result)
#define CONFIG (ncclConfig_t *, config)

NCCL(ncclCommInitRank, on_communicator_init(call, result, size, rank, &id, 1),
    RESULT, (int, size), (ncclUniqueId, id), (int, rank))
NCCL(ncclCommInitRankConfig, on_communicator_init(call, result, size, rank, &id, 1),
    RESULT, (int, size), (ncclUniqueId, id), (int, rank), CONFIG)
NCCL(ncclCommInitRankScalable, on_communicator_init(call, result, size, rank, ids, id_count),
    RESULT, (int, size), (int, rank), (int, id_count), (ncclUniqueId *, ids), CONFIG)
NCCL(ncclCommInitAll, on_communicator_init_all(call, result, size),
    RESULT, (int, size), (const int *, devices))
NCCL(ncclCommSplit, on_communicator_split(call, parent, colour, result),
    (ncclComm_t, parent), (int, colour), (int, key), RESULT, CONFIG)
NCCL(ncclCommShrink, on_communicator_shrink(call, parent, excluded, count, result, flags),
    (ncclComm_t, parent), (int *, excluded), (int, count), RESULT, CONFIG, (int, flags))
NCCL(ncclCommRevoke, on_communicator_revoke(communicator), (ncclComm_t, communicator), (int, flags))

/* Of NCCL 2.29. */
ncclResult_t ncclCommGrow(ncclComm_t, int, const ncclUniqueId *, int, ncclComm_t *, ncclConfig_t *);
NCCL(ncclCommGrow, on_communicator_grow(call, parent, size, id, rank, result),
    (ncclComm_t, parent), (int, size), (const ncclUniqueId *, id), (int, rank), RESULT, CONFIG)
// clang-format on

/* A round is one collective, or one send or receive, as one rank of a communicator saw it. */
#ifndef GUARD_COLLECTIVE_CALL_H
#define GUARD_COLLECTIVE_CALL_H

#include "common/base/support.h"

enum round_kind {
    ROUND_ALL_REDUCE,
    ROUND_ALL_GATHER,
    ROUND_BROADCAST,
    ROUND_REDUCE,
    ROUND_REDUCE_SCATTER,
    ROUND_ALL_TO_ALL,
    ROUND_GATHER,
    ROUND_SCATTER,
    ROUND_SEND,
    ROUND_RECEIVE,
    ROUND_KIND_COUNT
};

/* The log has these as a number. */
enum round_flag {
    ROUND_DONE = 1 << 0, /* the scan of what it received has landed */
    ROUND_SENT_NAN = 1 << 1,
    ROUND_SENT_INF = 1 << 2,
    ROUND_RECEIVED_NAN = 1 << 3,
    ROUND_RECEIVED_INF = 1 << 4,
    ROUND_UNSTEADY = 1 << 5, /* other work may have changed its buffers under it or its scans */
};

enum {
    NO_PEER = -1
};

/* What the ranks have to agree on. The names live as long as the process. */
struct round_call {
    enum round_kind kind;
    int root; /* or the peer, or NO_PEER */
    uint64_t count;
    const char *type;
    const char *reduction; /* or NULL */
};

/* Names a round among those of its process. */
struct round_name {
    uint32_t communicator; /* numbered from 1; 0 for no round */
    int peer;              /* NO_PEER for a collective */
    uint64_t sequence;     /* from 1, among the collectives or the transfers with that peer */
};

static inline bool is_transfer(enum round_kind kind)
{
    return kind == ROUND_SEND || kind == ROUND_RECEIVE;
}

static inline const char *round_kind_name(enum round_kind kind)
{
    static const char *const NAMES[ROUND_KIND_COUNT] = {
        "all-reduce", "all-gather", "broadcast", "reduce", "reduce-scatter",
        "all-to-all", "gather",     "scatter",   "send",   "receive"};
    return NAMES[kind];
}

#endif

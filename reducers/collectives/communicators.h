/*
 * The process's communicators, each with its last rounds in full and digests of all the earlier
 * ones. A lock of their own covers them, so that the log's writer need not stop the reducers.
 */
#ifndef GUARD_COMMUNICATORS_H
#define GUARD_COMMUNICATORS_H

#include "common/containers/intervals.h"
#include "common/model/collective_call.h"
#include "common/model/op.h"

enum {
    ROUND_WINDOW = 1024,
    WAITING_DIGEST_LIMIT = 32
};

struct round {
    struct round_call call;
    struct communicator *communicator;
    const char *op;
    const struct site *site;
    uint64_t op_index;
    uint64_t sequence;
    uint64_t checksum;
    uint32_t step;
    uint8_t flags;
    bool has_checksum;
    bool is_settled; /* nothing more will be learnt of it */
    bool is_logged;

    /* For telling when two rounds share a buffer. */
    const struct stream *stream;
    uint64_t group;
    struct range received;
};

/* A ring. It doubles whenever it is full, until it holds ROUND_WINDOW. */
struct round_lane {
    struct round *rounds;
    size_t capacity;
    uint64_t opened;
    uint64_t settled; /* all before this many are */
};

enum lane_kind {
    LANE_COLLECTIVES,
    LANE_TRANSFERS,
    LANE_COUNT
};

/* Sums over a block of collectives, which are the same on ranks that agree. */
struct digest {
    uint64_t first;
    uint64_t last;
    uint32_t calls;
    uint32_t checked; /* which of them had a checksum */
    uint32_t data;
    bool is_lasting;
};

struct peer_counts {
    uint64_t sent;
    uint64_t received;
};

/* Counts of float elements, which show whether its ranks are replicas. */
struct traffic {
    uint64_t broadcast;
    uint32_t step; /* that the rest are of */
    uint64_t reduced_in_backward;
    uint64_t reduced_elsewhere;
};

struct communicator {
    struct communicator *next;
    uint32_t number;
    uint64_t id; /* the same on all its ranks; 0 if its making was not seen */
    int rank;
    int size; /* 0 until it is known */
    int device;
    bool has_failed;
    bool has_ended;

    struct round_lane lanes[LANE_COUNT];
    struct peer_counts *peers;
    uint64_t done; /* the last collective that was seen to complete */

    struct traffic traffic;

    struct digest short_block;
    struct digest long_block;
    uint64_t long_block_count;
    struct digest waiting_digests[WAITING_DIGEST_LIMIT];
    size_t waiting_digest_count;

    bool has_news;
    bool has_backlog;
    bool is_announced;
};

void communicators_lock(void);
void communicators_unlock(void);

/* Bounded, since exit may be called from a signal handler that interrupted the lock's holder. */
bool communicators_try_lock(void);

/* The rest need the lock. */
struct communicator *communicator_add(uintptr_t handle, uint64_t id);
struct communicator *communicator_for(uintptr_t handle);

/*
 * Frees the handle for another. The communicator stays on the list until it has been logged, unless
 * too many wait for that. None is dropped that a walk from communicators_first can reach.
 */
void communicator_end(uintptr_t handle);

struct communicator *communicators_first(void);
void communicator_free(struct communicator *communicator);

void communicator_note_news(struct communicator *communicator);

/* Changes with any news. It needs no lock. */
uint64_t communicators_version(void);

#endif

/* The memory that a communicator's ranks share. */
#ifndef SIM_NCCL_SEGMENT_H
#define SIM_NCCL_SEGMENT_H

#include "sim/client/client.h"

#include <nccl.h>
#include <stdatomic.h>

enum {
    MAX_RANKS = 16,
    HOST_ID_SIZE = 1024,
    RING_BYTES = 256 * 1024,
};

/* Sends and receives need not keep their order with collectives, so each has its own channels. */
enum lane {
    LANE_COLLECTIVE,
    LANE_POINT_TO_POINT,
    LANE_COUNT,
};

enum presence {
    RANK_ABSENT,
    RANK_CLAIMED,
    RANK_PRESENT,
    RANK_LEFT,
};

/* A queue of bytes from one rank to another. */
struct channel {
    _Atomic uint64_t written;
    _Atomic uint64_t read;
    _Atomic uint64_t sends_begun;
    _Atomic uint64_t receives_begun;
    unsigned char ring[RING_BYTES];
};

/* Counted apart, since the ranks that a shrink leaves out take no part in it. */
enum derivation {
    BY_SPLIT,
    BY_SHRINK,
    DERIVATION_COUNT,
};

struct split_offer {
    _Atomic uint64_t round;
    int color;
    int key;
    ncclUniqueId id;
};

struct member {
    _Atomic enum presence presence;
    int pid;
    int rank_count;
    CUuuid gpu;
    char host_id[HOST_ID_SIZE]; /* NCCL_HOSTID, which makes one machine pass for several */
    /* Two, because a rank may be one split ahead of another. */
    struct split_offer offers[DERIVATION_COUNT][2];
};

struct segment {
    atomic_bool is_descriptor_closed;
    struct member members[MAX_RANKS];
    ncclUniqueId growth_id;
    _Atomic uint64_t growth_ids_made;
    struct channel channels[LANE_COUNT][MAX_RANKS][MAX_RANKS]; /* by sender, then receiver */
};

ncclResult_t segment_create(ncclUniqueId *id);
/* Gives up an id that no rank will use. */
void segment_discard(const ncclUniqueId *id);
ncclResult_t segment_map(const ncclUniqueId *id, struct segment **segment);
/* Call once every rank has mapped it. */
void segment_seal(const ncclUniqueId *id, struct segment *segment);
void segment_unmap(struct segment *segment);

/* True if the rank joined, and has since left or died. */
bool member_is_gone(const struct member *member);

/* Both move as many bytes as they can at once, and return how many. */
size_t channel_write(struct channel *channel, const void *bytes, size_t size);
size_t channel_read(struct channel *channel, void *bytes, size_t size);

#endif

/* What the host and the scan kernels agree on. Compiled as C and as CUDA. */
#ifndef GUARD_SCAN_JOB_H
#define GUARD_SCAN_JOB_H

#include <stdint.h>

enum {
    SCAN_MAX_RANK = 4,
    SCAN_SLOT_COUNT = 16384,
    SCAN_MAX_THREADS = 256,
    SCAN_BLOCKS_PER_MULTIPROCESSOR = 3,
    SCAN_VECTOR_BYTES = 16,
    SCAN_VECTORS_IN_FLIGHT = 4, /* for each thread */
    SCAN_WARP_SIZE = 32,
};

#define SCAN_NO_INDEX UINT64_MAX

/* Indices count elements with the view's runs laid end to end. Magnitudes are bit patterns. */
struct scan_result {
    uint64_t nan_count;
    uint64_t inf_count;
    uint64_t negative_inf_count;
    uint64_t subnormal_count;
    uint64_t zero_count;
    uint64_t first_bad; /* SCAN_NO_INDEX when all are finite */
    uint64_t last_bad;  /* 0 when all are finite */
    uint64_t abs_min;   /* of the finite elements; UINT64_MAX when there are none */
    uint64_t abs_max;
    uint64_t checksum; /* the sum of bits * (2 * index + 1), modulo 2^64 */
};

enum {
    SCAN_MAP_BITS = 1024,
    SCAN_MAP_WORD_BITS = 64,
    SCAN_MAP_WORDS = SCAN_MAP_BITS / SCAN_MAP_WORD_BITS,
};

/*
 * A bit for each stretch of elements that holds a NaN or a +inf. A stretch is as long as the least
 * power of two that makes them fit. Only one run that starts at a whole vector gets any bits.
 */
struct scan_map {
    uint64_t words[SCAN_MAP_WORDS];
};

/* In mapped host memory. The result is whole once the sequence word is the job's. */
struct scan_slot {
    struct scan_result result;
    uint64_t sequence;
    struct scan_map map; /* written only with a result that has such elements */
};

/* One view to scan. It is packed, so that a foreach op's tensors fit in one launch. */
struct scan_job {
    uint64_t base;
    uint64_t run_elements : 42;
    uint64_t width : 4; /* of an element, in bytes */
    uint64_t mantissa_bits : 6;
    uint64_t has_inf : 1; /* if not, only the largest magnitude is a NaN */
    uint64_t rank : 3;
    uint64_t first_axis : 8; /* in a batch, the entry where its axes start */
    uint32_t sequence;
    uint16_t slot;
    uint16_t end_block; /* in a batch, it has the blocks from the previous job's end to this */
};

struct scan_axis {
    uint64_t count;
    uint64_t stride; /* in bytes */
};

/* A batch lists its jobs, and then their axes. */
union scan_entry {
    struct scan_job job;
    struct scan_axis axis;
};

struct scan_batch_header {
    uint64_t slots; /* their device address */
    uint32_t job_count;
    /* The first jobs, of one element each. If there are any and all are finite, no other job runs.
     */
    uint32_t gate_count;
};

/* The driver copies a kernel's whole parameter at each launch, so most ops take the short one. */
enum {
    SCAN_FEW_ENTRIES = 10,
    SCAN_MANY_ENTRIES = 170,
    SCAN_PARAMETER_LIMIT = 4096,
};

struct scan_few {
    struct scan_batch_header header;
    union scan_entry entries[SCAN_FEW_ENTRIES];
};

struct scan_many {
    struct scan_batch_header header;
    union scan_entry entries[SCAN_MANY_ENTRIES];
};

enum {
    SCAN_CHANNEL_COUNT = 1024,
    SCAN_REPLAYS_AHEAD = 32,
    SCAN_CELL_COUNT = 1 << 18,
    SCAN_NO_SLOT = SCAN_SLOT_COUNT,
    SCAN_NO_PLACE = 0,
};

/* A scan for a graph's node to run. A place is one node in one replay, and never comes again. */
struct scan_order {
    struct scan_job job;
    union scan_entry axes[SCAN_MAX_RANK];
    uint64_t place;
    uint32_t next; /* the slot of another order for the same place */
};

struct scan_post {
    uint64_t replay; /* counted from 1 */
    uint64_t first_place;
    uint64_t place_count;
};

struct scan_channel {
    uint64_t started; /* the one word on the board that the device writes */
    struct scan_post posts[SCAN_REPLAYS_AHEAD];
};

/* In mapped host memory. A place's cell holds the slot of its first order, if it has any. */
struct scan_board {
    struct scan_channel channels[SCAN_CHANNEL_COUNT];
    uint32_t cells[SCAN_CELL_COUNT];
    struct scan_order orders[SCAN_SLOT_COUNT];
};

/* All that the host shares with the device. */
struct scan_ring {
    struct scan_slot slots[SCAN_SLOT_COUNT];
    struct scan_board board;
};

#endif

// What a thread has counted, and how the counts of a grid become one result on the host.
#ifndef GUARD_SCAN_TALLY_CUH
#define GUARD_SCAN_TALLY_CUH

#include "reducers/scan/job.h"

#define INLINE static __device__ __forceinline__

typedef unsigned long long u64;

static constexpr unsigned WHOLE_WARP = 0xffffffff;
static constexpr unsigned BYTE_BITS = 8;
static constexpr unsigned WORD_BITS = 32;

// Magnitudes, as bit patterns.
struct limits {
    u64 sign;
    u64 first_normal;
    u64 first_nonfinite;
    u64 first_nan;
};

INLINE limits limits_of(const scan_job &job, unsigned width)
{
    const u64 sign = u64(1) << (width * BYTE_BITS - 1);
    const u64 first_normal = u64(1) << job.mantissa_bits;
    const u64 first_nonfinite = sign - (job.has_inf ? first_normal : 1);
    return {sign, first_normal, first_nonfinite, first_nonfinite + job.has_inf};
}

// Zero is the identity of every field, so minima are kept as maxima of the complement.
// The first three sums and NOT_ABS_MIN take in every element, finite or not, and need no branch.
enum sum_field {
    CHECKSUM,
    NONZEROS,
    NORMAL_OR_MORE,
    BADS,
    NANS,
    NEGATIVE_INFS,
    SUM_FIELDS
};
enum max_field {
    NOT_ABS_MIN,
    ABS_MAX,
    NOT_FIRST_BAD,
    LAST_BAD,
    MAX_FIELDS
};

struct tally {
    u64 sums[SUM_FIELDS];
    u64 maxima[MAX_FIELDS];
};

// A thread's own counts are short, to save registers: even a lone warp can count 2^37 elements.
struct thread_tally {
    u64 checksum;
    unsigned counts[SUM_FIELDS]; // but for CHECKSUM
    u64 maxima[MAX_FIELDS];
};

INLINE tally widen(const thread_tally &own)
{
    tally wide;
#pragma unroll
    for (int field = 0; field < SUM_FIELDS; field++) {
        wide.sums[field] = field == CHECKSUM ? own.checksum : own.counts[field];
    }
    memcpy(wide.maxima, own.maxima, sizeof(wide.maxima));
    return wide;
}

INLINE void raise_to(u64 &field, u64 value)
{
    field = max(field, value);
}

#if __CUDA_ARCH__ >= 800
// redux takes 32 bits. Pieces this short leave room for the carries of a warp.
INLINE u64 warp_sum(u64 value)
{
    constexpr unsigned PIECE_BITS = 27;
    u64 sum = 0;
#pragma unroll
    for (unsigned shift = 0; shift < sizeof(u64) * BYTE_BITS; shift += PIECE_BITS) {
        const unsigned piece = unsigned(value >> shift) % (1U << PIECE_BITS);
        sum += u64(__reduce_add_sync(WHOLE_WARP, piece)) << shift;
    }
    return sum;
}

INLINE u64 warp_max(u64 value)
{
    const unsigned own_high = unsigned(value >> WORD_BITS);
    const unsigned high = __reduce_max_sync(WHOLE_WARP, own_high);
    const unsigned low = __reduce_max_sync(WHOLE_WARP, own_high == high ? unsigned(value) : 0U);
    return u64(high) << WORD_BITS | low;
}
#else
INLINE u64 warp_sum(u64 value)
{
    for (int distance = SCAN_WARP_SIZE / 2; distance > 0; distance /= 2) {
        value += __shfl_xor_sync(WHOLE_WARP, value, distance);
    }
    return value;
}

INLINE u64 warp_max(u64 value)
{
    for (int distance = SCAN_WARP_SIZE / 2; distance > 0; distance /= 2) {
        raise_to(value, __shfl_xor_sync(WHOLE_WARP, value, distance));
    }
    return value;
}
#endif

INLINE void reduce_fields(tally &own, int first_sum, int sums_end, int first_max, int maxima_end)
{
#pragma unroll
    for (int field = first_sum; field < sums_end; field++) {
        own.sums[field] = warp_sum(own.sums[field]);
    }
#pragma unroll
    for (int field = first_max; field < maxima_end; field++) {
        own.maxima[field] = warp_max(own.maxima[field]);
    }
}

INLINE void reduce_warp(tally &own)
{
    reduce_fields(own, 0, BADS, 0, NOT_FIRST_BAD);
    if (__any_sync(WHOLE_WARP, own.sums[BADS] != 0)) {
        reduce_fields(own, BADS, SUM_FIELDS, NOT_FIRST_BAD, MAX_FIELDS);
    }
}

// Leaves the block's total with its first thread. The block must consist of whole warps.
INLINE void reduce_block(tally &own)
{
    __shared__ tally of_warps[SCAN_MAX_THREADS / SCAN_WARP_SIZE];
    reduce_warp(own);
    if (blockDim.x == SCAN_WARP_SIZE) {
        return;
    }
    if (threadIdx.x % SCAN_WARP_SIZE == 0) {
        of_warps[threadIdx.x / SCAN_WARP_SIZE] = own;
    }
    __syncthreads();
    if (threadIdx.x < SCAN_WARP_SIZE) {
        own = tally{};
        if (threadIdx.x < blockDim.x / SCAN_WARP_SIZE) {
            own = of_warps[threadIdx.x];
        }
        reduce_warp(own);
    }
}

struct scratch {
    tally total;
    unsigned finished_blocks;
    u64 map[SCAN_MAP_WORDS];
};

// Loading the module zeroes this, and each scan leaves its slot zeroed again.
// Atomics stay in device memory, since a device need not support them on the host's.
__device__ scratch guard_scan_scratch[SCAN_SLOT_COUNT];

// Adds a block's total to the others'. The last block to do so gets the sum of all, and true.
INLINE bool join_blocks(tally &own, scratch &shared, unsigned blocks)
{
#pragma unroll
    for (int field = 0; field < SUM_FIELDS; field++) {
        if (own.sums[field] != 0) {
            atomicAdd(&shared.total.sums[field], own.sums[field]);
        }
    }
#pragma unroll
    for (int field = 0; field < MAX_FIELDS; field++) {
        if (own.maxima[field] != 0) {
            atomicMax(&shared.total.maxima[field], own.maxima[field]);
        }
    }
    __threadfence();
    // The count wraps to zero with the last block.
    if (atomicInc(&shared.finished_blocks, blocks - 1) != blocks - 1) {
        return false;
    }
    __threadfence();
#pragma unroll
    for (int field = 0; field < SUM_FIELDS; field++) {
        own.sums[field] = atomicExch(&shared.total.sums[field], 0);
    }
#pragma unroll
    for (int field = 0; field < MAX_FIELDS; field++) {
        own.maxima[field] = atomicExch(&shared.total.maxima[field], 0);
    }
    return true;
}

INLINE void publish(const tally &total, u64 element_count, unsigned sequence,
                    volatile scan_slot &slot)
{
    const bool has_finite = total.sums[BADS] != element_count;
    slot.result.nan_count = total.sums[NANS];
    slot.result.inf_count = total.sums[BADS] - total.sums[NANS];
    slot.result.negative_inf_count = total.sums[NEGATIVE_INFS];
    slot.result.subnormal_count = total.sums[NONZEROS] - total.sums[NORMAL_OR_MORE];
    slot.result.zero_count = element_count - total.sums[NONZEROS];
    slot.result.first_bad = ~total.maxima[NOT_FIRST_BAD];
    slot.result.last_bad = total.maxima[LAST_BAD];
    slot.result.abs_min = has_finite ? ~total.maxima[NOT_ABS_MIN] : UINT64_MAX;
    slot.result.abs_max = total.maxima[ABS_MAX];
    slot.result.checksum = total.sums[CHECKSUM];
    // The host reads the result, and hands the slot out again, as soon as it sees the sequence.
    __threadfence_system();
    slot.sequence = sequence;
}

#endif

// How a grid covers one view.
#ifndef GUARD_SCAN_VIEW_CUH
#define GUARD_SCAN_VIEW_CUH

#include "reducers/scan/vectors.cuh"

// The threads that share one run of a view.
struct team {
    unsigned member;
    unsigned size;
};

INLINE u64 load_element(u64 address, unsigned width)
{
    if ((address & (width - 1)) == 0) {
        if (width == sizeof(uint16_t)) {
            return __ldg(reinterpret_cast<const uint16_t *>(address));
        }
        if (width == sizeof(uint32_t)) {
            return __ldg(reinterpret_cast<const uint32_t *>(address));
        }
        if (width == sizeof(u64)) {
            return __ldg(reinterpret_cast<const u64 *>(address));
        }
    }
    u64 bits = 0;
#pragma unroll 1
    for (unsigned i = 0; i < width; i++) {
        bits |= u64(__ldg(reinterpret_cast<const unsigned char *>(address) + i)) << (i * BYTE_BITS);
    }
    return bits;
}

INLINE void count_element(thread_tally &own, const limits &limit, u64 bits, u64 index)
{
    const u64 magnitude = bits & ~limit.sign;
    own.checksum += bits * (2 * index + 1);
    own.counts[NONZEROS] += magnitude != 0;
    own.counts[NORMAL_OR_MORE] += magnitude >= limit.first_normal;
    raise_to(own.maxima[NOT_ABS_MIN], ~magnitude);
    if (magnitude < limit.first_nonfinite) {
        raise_to(own.maxima[ABS_MAX], magnitude);
        return;
    }
    const bool is_nan = magnitude >= limit.first_nan;
    own.counts[BADS]++;
    own.counts[NANS] += is_nan;
    own.counts[NEGATIVE_INFS] += !is_nan && bits != magnitude;
    raise_to(own.maxima[NOT_FIRST_BAD], ~index);
    raise_to(own.maxima[LAST_BAD], index);
}

// Whole vectors in the middle and single elements at both ends: no byte outside is read.
INLINE void count_run(thread_tally &own, const scan_job &job, u64 address, u64 first_index,
                      team team)
{
    const unsigned width = job.width;
    const unsigned width_log2 = __ffs(width) - 1;
    const u64 bytes = u64(job.run_elements) << width_log2;
    const bool is_aligned = (address & (width - 1)) == 0;
    const u64 head_bytes = is_aligned ? min((0 - address) % SCAN_VECTOR_BYTES, bytes) : bytes;
    const u64 vector_count = (bytes - head_bytes) / SCAN_VECTOR_BYTES;
    const u64 vector_bytes = vector_count * SCAN_VECTOR_BYTES;

#pragma unroll 1
    for (u64 edge = team.member * width; edge < bytes - vector_bytes; edge += team.size * width) {
        const u64 offset = edge < head_bytes ? edge : edge + vector_bytes;
        count_element(own, limits_of(job, width), load_element(address + offset, width),
                      first_index + (offset >> width_log2));
    }

    const u64 offset = head_bytes + u64(team.member) * SCAN_VECTOR_BYTES;
    const uint4 *first = reinterpret_cast<const uint4 *>(address + offset);
    const long long count = (long long)vector_count - team.member;
    const u64 index = first_index + (offset >> width_log2);
    if (count <= 0) {
        return;
    }
    if (width == sizeof(uint16_t)) {
        count_vectors<uint16_t>(own, job, first, count, team.size, index);
    } else if (width == sizeof(uint32_t)) {
        count_vectors<uint32_t>(own, job, first, count, team.size, index);
    } else if (width == sizeof(uint8_t)) {
        count_vectors<uint8_t>(own, job, first, count, team.size, index);
    } else {
        count_vectors<u64>(own, job, first, count, team.size, index);
    }
}

INLINE u64 run_count(const scan_job &job, const scan_entry *axes)
{
    u64 runs = 1;
#pragma unroll 1
    for (unsigned i = 0; i < job.rank; i++) {
        runs *= axes[i].axis.count;
    }
    return runs;
}

INLINE u64 run_address(const scan_job &job, const scan_entry *axes, u64 run)
{
    u64 address = job.base;
#pragma unroll 1
    for (unsigned i = 0; i < job.rank; i++) {
        const scan_axis axis = axes[i].axis;
        const u64 outer = i + 1 < job.rank ? run / axis.count : 0;
        address += (run - outer * axis.count) * axis.stride;
        run = outer;
    }
    return address;
}

// A strided view's threads form teams just large enough to take a run in one turn.
INLINE void count_view(thread_tally &own, const scan_job &job, const scan_entry *axes,
                       unsigned thread, unsigned threads)
{
    constexpr unsigned TURN_BYTES = SCAN_VECTOR_BYTES * SCAN_VECTORS_IN_FLIGHT;
    team team = {thread, threads};
    unsigned teams = 1;
    u64 run = 0;
    if (job.rank > 0) {
        const u64 wanted = (u64(job.run_elements) * job.width + TURN_BYTES - 1) / TURN_BYTES;
        team.size = unsigned(min(max(wanted, u64(1)), u64(threads)));
        team.member = thread % team.size;
        teams = threads / team.size;
        run = thread / team.size;
        if (run >= teams) {
            return;
        }
    }
#pragma unroll 1
    for (; run < run_count(job, axes); run += teams) {
        count_run(own, job, run_address(job, axes, run), run * job.run_elements, team);
    }
}

// Masks are made of -inf, and must cost no second pass.
INLINE bool has_work_for_map(u64 bads, u64 negative_infs)
{
    return bads > negative_infs;
}

INLINE void mark_in_map(const scan_job &job, u64 index, u64 *map)
{
    const unsigned shift =
        SCAN_MAP_WORD_BITS - __clzll((job.run_elements - u64(1)) / SCAN_MAP_BITS);
    const unsigned stretch = unsigned(index >> shift);
    const u64 bit = u64(1) << (stretch % SCAN_MAP_WORD_BITS);
    u64 *word = map + stretch / SCAN_MAP_WORD_BITS;
    if ((*static_cast<volatile u64 *>(word) & bit) != 0) {
        return;
    }
    const limits limit = limits_of(job, job.width);
    const u64 bits = load_element(job.base + index * job.width, job.width);
    const bool is_nan = (bits & ~limit.sign) >= limit.first_nan;
    if (is_nan || bits == limit.first_nonfinite) {
        atomicOr(word, bit);
    }
}

// A thread goes through its own vectors again, from its first bad element to its last.
INLINE void fill_map(const thread_tally &own, const scan_job &job, unsigned threads, u64 *map)
{
    if (job.rank > 0 || job.base % SCAN_VECTOR_BYTES != 0) {
        return;
    }
    const u64 in_vector = (SCAN_VECTOR_BYTES >> (__ffs(job.width) - 1)) - 1;
    const u64 last = own.maxima[LAST_BAD];
#pragma unroll 1
    for (u64 index = ~own.maxima[NOT_FIRST_BAD]; index < last; index++) {
        mark_in_map(job, index, map);
        if ((index & in_vector) == in_vector) {
            index += (threads - 1) * (in_vector + 1);
        }
    }
    mark_in_map(job, last, map);
    __threadfence();
}

INLINE void publish_map(u64 *map, volatile scan_slot &slot)
{
#pragma unroll 1
    for (unsigned i = 0; i < SCAN_MAP_WORDS; i++) {
        slot.map.words[i] = atomicExch(&map[i], 0);
    }
}

// This block's share of a job that has `blocks` of them. A lone block needs no atomic.
INLINE void scan(const scan_job &job, const scan_entry *axes, unsigned block, unsigned blocks,
                 volatile scan_slot *slots)
{
    thread_tally counted = {};
    count_view(counted, job, axes, block * blockDim.x + threadIdx.x, blocks * blockDim.x);
    if (has_work_for_map(counted.counts[BADS], counted.counts[NEGATIVE_INFS])) {
        fill_map(counted, job, blocks * blockDim.x, guard_scan_scratch[job.slot].map);
    }
    __syncwarp();
    tally own = widen(counted);
    reduce_block(own);
    if (threadIdx.x == 0 &&
        (blocks == 1 || join_blocks(own, guard_scan_scratch[job.slot], blocks))) {
        if (has_work_for_map(own.sums[BADS], own.sums[NEGATIVE_INFS])) {
            publish_map(guard_scan_scratch[job.slot].map, slots[job.slot]);
        }
        publish(own, run_count(job, axes) * job.run_elements, job.sequence, slots[job.slot]);
    }
}

#endif

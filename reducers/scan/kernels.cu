// One pass over a buffer of floats, taken as bit patterns: a kernel for each element width.
#include "reducers/scan/job.h"

typedef unsigned long long u64;

// Zero is the identity of every field, so minima are kept as maxima of the complement.
enum sum_field {
    NANS,
    INFS,
    NEGATIVE_INFS,
    SUBNORMALS,
    ZEROS,
    CHECKSUM,
    SUM_FIELDS
};
enum max_field {
    NOT_FIRST_BAD,
    LAST_BAD,
    NOT_ABS_MIN,
    ABS_MAX,
    MAX_FIELDS
};

struct tally {
    u64 sums[SUM_FIELDS];
    u64 maxima[MAX_FIELDS];
};

struct scratch {
    tally total;
    unsigned finished_blocks;
};

// Loading the module zeroes this, and each scan leaves its slot zeroed again.
// Atomics stay in device memory, since a device need not support them on the host's.
__device__ scratch guard_scan_scratch[SCAN_SLOT_COUNT];

static constexpr unsigned WHOLE_WARP = 0xffffffff;
static constexpr unsigned BYTE_BITS = 8;

template <typename Bits>
static __device__ __forceinline__ void count(tally &own, const scan_job &job, Bits bits, u64 index)
{
    const Bits sign = Bits(1) << (sizeof(Bits) * BYTE_BITS - 1);
    const Bits magnitude = bits & Bits(~sign);
    own.sums[CHECKSUM] += bits * (2 * index + 1);
    if (magnitude < Bits(job.first_nonfinite)) {
        own.maxima[NOT_ABS_MIN] = max(own.maxima[NOT_ABS_MIN], ~u64(magnitude));
        own.maxima[ABS_MAX] = max(own.maxima[ABS_MAX], u64(magnitude));
        own.sums[SUBNORMALS] += magnitude != 0 && magnitude < Bits(job.first_normal);
        own.sums[ZEROS] += magnitude == 0;
        return;
    }
    const bool is_nan = magnitude >= Bits(job.first_nan);
    own.sums[NANS] += is_nan;
    own.sums[INFS] += !is_nan;
    own.sums[NEGATIVE_INFS] += !is_nan && bits != magnitude;
    own.maxima[NOT_FIRST_BAD] = max(own.maxima[NOT_FIRST_BAD], ~index);
    own.maxima[LAST_BAD] = max(own.maxima[LAST_BAD], index);
}

template <typename Bits> static __device__ __forceinline__ Bits load(u64 address)
{
    if (address % sizeof(Bits) == 0) {
        return *reinterpret_cast<const Bits *>(address);
    }
    const unsigned char *bytes = reinterpret_cast<const unsigned char *>(address);
    Bits bits = 0;
    for (unsigned i = 0; i < sizeof(Bits); i++) {
        bits |= Bits(bytes[i]) << (i * BYTE_BITS);
    }
    return bits;
}

template <typename Bits>
static __device__ void scan_strided(tally &own, const scan_job &job, u64 thread, u64 threads)
{
    for (u64 index = thread; index < job.element_count; index += threads) {
        u64 address = job.base + index % job.run_elements * sizeof(Bits);
        u64 row = index / job.run_elements;
#pragma unroll
        for (unsigned axis = 0; axis < SCAN_MAX_RANK; axis++) {
            if (axis < job.rank) {
                address += row % job.counts[axis] * job.strides[axis];
                row /= job.counts[axis];
            }
        }
        count(own, job, load<Bits>(address), index);
    }
}

// Whole vectors in the middle and single elements at both ends: no byte outside is read.
template <typename Bits>
static __device__ void scan_contiguous(tally &own, const scan_job &job, u64 thread, u64 threads)
{
    constexpr unsigned PER_VECTOR = SCAN_VECTOR_BYTES / sizeof(Bits);
    const Bits *elements = reinterpret_cast<const Bits *>(job.base);
    const u64 to_boundary = (0 - job.base) % SCAN_VECTOR_BYTES / sizeof(Bits);
    const u64 head = min(to_boundary, u64(job.element_count));
    const u64 vector_count = (job.element_count - head) / PER_VECTOR;
    const u64 tail = head + vector_count * PER_VECTOR;

    if (thread < head) {
        count(own, job, elements[thread], thread);
    }
    if (tail + thread < job.element_count) {
        count(own, job, elements[tail + thread], tail + thread);
    }
    const uint4 *vectors = reinterpret_cast<const uint4 *>(elements + head);
    for (u64 i = thread; i < vector_count; i += threads) {
        const uint4 vector = vectors[i];
        Bits parts[PER_VECTOR];
        memcpy(parts, &vector, sizeof(parts));
#pragma unroll
        for (unsigned part = 0; part < PER_VECTOR; part++) {
            count(own, job, parts[part], head + i * PER_VECTOR + part);
        }
    }
}

static __device__ __forceinline__ void merge(tally &into, const tally &from)
{
#pragma unroll
    for (int field = 0; field < SUM_FIELDS; field++) {
        if (from.sums[field] != 0) {
            atomicAdd(&into.sums[field], from.sums[field]);
        }
    }
#pragma unroll
    for (int field = 0; field < MAX_FIELDS; field++) {
        if (from.maxima[field] != 0) {
            atomicMax(&into.maxima[field], from.maxima[field]);
        }
    }
}

static __device__ __forceinline__ void reduce_warp(tally &own)
{
    for (int distance = SCAN_WARP_SIZE / 2; distance > 0; distance /= 2) {
#pragma unroll
        for (int field = 0; field < SUM_FIELDS; field++) {
            own.sums[field] += __shfl_xor_sync(WHOLE_WARP, own.sums[field], distance);
        }
#pragma unroll
        for (int field = 0; field < MAX_FIELDS; field++) {
            const u64 other = __shfl_xor_sync(WHOLE_WARP, own.maxima[field], distance);
            own.maxima[field] = max(own.maxima[field], other);
        }
    }
}

static __device__ __forceinline__ u64 take(u64 &field)
{
    return atomicExch(&field, 0);
}

static __device__ void publish(scratch &shared, const scan_job &job)
{
    tally &total = shared.total;
    volatile scan_slot *slot = reinterpret_cast<volatile scan_slot *>(job.slot_address);
    slot->result.nan_count = take(total.sums[NANS]);
    slot->result.inf_count = take(total.sums[INFS]);
    slot->result.negative_inf_count = take(total.sums[NEGATIVE_INFS]);
    slot->result.subnormal_count = take(total.sums[SUBNORMALS]);
    slot->result.zero_count = take(total.sums[ZEROS]);
    slot->result.checksum = take(total.sums[CHECKSUM]);
    slot->result.first_bad = ~take(total.maxima[NOT_FIRST_BAD]);
    slot->result.last_bad = take(total.maxima[LAST_BAD]);
    slot->result.abs_min = ~take(total.maxima[NOT_ABS_MIN]);
    slot->result.abs_max = take(total.maxima[ABS_MAX]);
    atomicExch(&shared.finished_blocks, 0);
    // The host reads the result, and hands the slot out again, as soon as it sees the sequence.
    __threadfence_system();
    slot->sequence = job.sequence;
}

// The block size must be a multiple of the warp size.
template <typename Bits> static __device__ __forceinline__ void scan(const scan_job &job)
{
    __shared__ tally block_total;
    if (threadIdx.x == 0) {
        block_total = tally{};
    }
    __syncthreads();

    tally own = {};
    const u64 thread = u64(blockIdx.x) * blockDim.x + threadIdx.x;
    const u64 threads = u64(gridDim.x) * blockDim.x;
    if (job.rank == 0 && job.base % sizeof(Bits) == 0) {
        scan_contiguous<Bits>(own, job, thread, threads);
    } else {
        scan_strided<Bits>(own, job, thread, threads);
    }
    reduce_warp(own);
    if (threadIdx.x % SCAN_WARP_SIZE == 0) {
        merge(block_total, own);
    }
    __syncthreads();

    if (threadIdx.x == 0) {
        scratch &shared = guard_scan_scratch[job.slot];
        merge(shared.total, block_total);
        __threadfence();
        if (atomicAdd(&shared.finished_blocks, 1) == gridDim.x - 1) {
            __threadfence();
            publish(shared, job);
        }
    }
}

#define SCAN_KERNEL(name, Bits)                                                             \
    extern "C" __global__ void __launch_bounds__(SCAN_MAX_THREADS) name(const scan_job job) \
    {                                                                                       \
        scan<Bits>(job);                                                                    \
    }

SCAN_KERNEL(guard_scan_8, uint8_t)
SCAN_KERNEL(guard_scan_16, uint16_t)
SCAN_KERNEL(guard_scan_32, uint32_t)
SCAN_KERNEL(guard_scan_64, uint64_t)

// For each executable graph, how often it has started and where its running replay's orders are.
__device__ scan_post guard_scan_turns[SCAN_CHANNEL_COUNT];

// The first node of a graph, as one thread. The launches of one graph never overlap.
extern "C" __global__ void guard_scan_count(volatile scan_board *board, unsigned channel)
{
    scan_post &turn = guard_scan_turns[channel];
    const u64 replay = ++turn.replay;
    const volatile scan_post &post = board->channels[channel].posts[replay % SCAN_REPLAYS_AHEAD];
    turn.first_place = post.replay == replay ? post.first_place : u64(SCAN_NO_PLACE);
    // The host writes over the post as soon as it sees this.
    __threadfence_system();
    board->channels[channel].started = replay;
}

static __device__ unsigned first_slot(const volatile scan_board *board, unsigned channel,
                                      unsigned position)
{
    const u64 first_place = guard_scan_turns[channel].first_place;
    if (first_place == SCAN_NO_PLACE) {
        return SCAN_NO_SLOT;
    }
    const u64 place = first_place + position;
    const unsigned slot = board->cells[place % SCAN_CELL_COUNT];
    return board->orders[slot].place == place ? slot : unsigned(SCAN_NO_SLOT);
}

// A graph's node. An order stays put until its result lands, which is after every block has read
// it.
extern "C" __global__ void __launch_bounds__(SCAN_MAX_THREADS)
    guard_scan_posted(const volatile scan_board *board, unsigned channel, unsigned position)
{
    constexpr unsigned ORDER_WORDS = sizeof(scan_order) / sizeof(u64);
    static_assert(ORDER_WORDS <= SCAN_WARP_SIZE, "one warp fetches an order");
    __shared__ union {
        scan_order order;
        u64 words[ORDER_WORDS];
    } fetched;
    const scan_order &order = fetched.order;
    if (threadIdx.x == 0) {
        fetched.order.next = first_slot(board, channel, position);
    }
    __syncthreads();
    for (unsigned slot = order.next; slot != SCAN_NO_SLOT; slot = order.next) {
        __syncthreads();
        if (threadIdx.x < ORDER_WORDS) {
            fetched.words[threadIdx.x] =
                reinterpret_cast<const volatile u64 *>(&board->orders[slot])[threadIdx.x];
        }
        __syncthreads();
        const scan_job job = order.job;
        if (order.width == sizeof(uint8_t)) {
            scan<uint8_t>(job);
        } else if (order.width == sizeof(uint16_t)) {
            scan<uint16_t>(job);
        } else if (order.width == sizeof(uint32_t)) {
            scan<uint32_t>(job);
        } else {
            scan<uint64_t>(job);
        }
    }
}

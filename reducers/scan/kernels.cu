// One pass over views of floats, taken as bit patterns. It is meant to be limited by memory alone:
// a thread has four 16-byte loads in flight, and looks for NaN and inf only in a turn whose largest
// magnitude is not finite. "make scan-budget" counts the instructions for each byte.
#include "reducers/scan/view.cuh"

INLINE bool has_bad_gate(const scan_batch_header &header, const scan_entry *entries)
{
    bool is_bad = false;
#pragma unroll 1
    for (unsigned i = 0; i < header.gate_count; i++) {
        const scan_job &gate = entries[i].job;
        const limits limit = limits_of(gate, gate.width);
        is_bad |= (load_element(gate.base, gate.width) & ~limit.sign) >= limit.first_nonfinite;
    }
    return is_bad;
}

// Each block looks its job up in the parameter, which lies in the device's constant cache.
INLINE void scan_batch(const scan_batch_header &header, const scan_entry *entries)
{
    // A gate has one block. The vote keeps a block's threads together should a gate be changing.
    if (header.gate_count > 0 && blockIdx.x >= header.gate_count &&
        !__syncthreads_or(threadIdx.x == 0 && has_bad_gate(header, entries))) {
        return;
    }
    unsigned index = 0;
    unsigned first_block = 0;
#pragma unroll 1
    for (unsigned last = header.job_count - 1; index < last;) {
        const unsigned middle = (index + last) / 2;
        const unsigned end_block = entries[middle].job.end_block;
        if (blockIdx.x < end_block) {
            last = middle;
        } else {
            index = middle + 1;
            first_block = end_block;
        }
    }
    const scan_job &job = entries[index].job;
    scan(job, entries + job.first_axis, blockIdx.x - first_block, job.end_block - first_block,
         reinterpret_cast<volatile scan_slot *>(header.slots));
}

#define SCAN_KERNEL \
    extern "C" __global__ void __launch_bounds__(SCAN_MAX_THREADS, SCAN_BLOCKS_PER_MULTIPROCESSOR)

SCAN_KERNEL guard_scan_few(const __grid_constant__ scan_few batch)
{
    scan_batch(batch.header, batch.entries);
}

SCAN_KERNEL guard_scan_many(const __grid_constant__ scan_many batch)
{
    scan_batch(batch.header, batch.entries);
}

// For each executable graph, how often it has started and where its running replay's orders are.
__device__ scan_post guard_scan_turns[SCAN_CHANNEL_COUNT];

// Copies of the board's, so that no scan node waits for host memory. They are laid out alike: the
// host reuses a cell or an order only when its scans have landed.
__device__ unsigned guard_scan_cells[SCAN_CELL_COUNT];
__device__ scan_order guard_scan_orders[SCAN_SLOT_COUNT];

INLINE void fetch_words(void *copy, const volatile void *posted, unsigned bytes)
{
#pragma unroll
    for (unsigned i = 0; i < bytes / sizeof(u64); i++) {
        static_cast<u64 *>(copy)[i] = static_cast<const volatile u64 *>(posted)[i];
    }
}

INLINE void fetch_orders(const volatile scan_board &board, u64 place)
{
    unsigned slot = board.cells[place % SCAN_CELL_COUNT];
    if (board.orders[slot].place != place) {
        return;
    }
    guard_scan_cells[place % SCAN_CELL_COUNT] = slot;
    while (slot != SCAN_NO_SLOT) {
        const volatile scan_order &posted = board.orders[slot];
        scan_order &copy = guard_scan_orders[slot];
        // Each wait is a trip over the bus, so what is always needed is asked for at once.
        u64 job_words[sizeof(scan_job) / sizeof(u64)];
        scan_job job;
        slot = posted.next;
        fetch_words(job_words, &posted.job, sizeof(job));
        memcpy(&job, job_words, sizeof(job));
        if (job.rank > 0) {
            fetch_words(copy.axes, posted.axes, sizeof(copy.axes));
        }
        copy.job = job;
        copy.place = place;
        copy.next = slot;
    }
}

// The first node of a graph, as one block. The launches of one graph never overlap.
extern "C" __global__ void __launch_bounds__(SCAN_MAX_THREADS)
    guard_scan_count(volatile scan_ring *ring, unsigned channel)
{
    scan_post &turn = guard_scan_turns[channel];
    if (threadIdx.x == 0) {
        volatile scan_channel &shared = ring->board.channels[channel];
        const u64 replay = ++turn.replay;
        const volatile scan_post &post = shared.posts[replay % SCAN_REPLAYS_AHEAD];
        const bool is_posted = post.replay == replay;
        turn.first_place = is_posted ? post.first_place : u64(SCAN_NO_PLACE);
        turn.place_count = is_posted ? post.place_count : 0;
        // The host writes over the post as soon as it sees this.
        __threadfence_system();
        shared.started = replay;
    }
    __syncthreads();
    for (u64 position = threadIdx.x; position < turn.place_count; position += blockDim.x) {
        fetch_orders(ring->board, turn.first_place + position);
    }
}

INLINE unsigned first_slot(unsigned channel, unsigned position)
{
    const u64 first_place = guard_scan_turns[channel].first_place;
    if (first_place == SCAN_NO_PLACE) {
        return SCAN_NO_SLOT;
    }
    const u64 place = first_place + position;
    const unsigned slot = guard_scan_cells[place % SCAN_CELL_COUNT];
    return guard_scan_orders[slot].place == place ? slot : unsigned(SCAN_NO_SLOT);
}

// A graph's node. An order stays put until its result lands, which is after every block has read
// it.
SCAN_KERNEL guard_scan_posted(volatile scan_ring *ring, unsigned channel, unsigned position)
{
    constexpr unsigned ORDER_WORDS = sizeof(scan_order) / sizeof(u64);
    static_assert(ORDER_WORDS <= SCAN_WARP_SIZE, "one warp fetches an order");
    __shared__ union {
        scan_order order;
        u64 words[ORDER_WORDS];
    } fetched;
    const scan_order &order = fetched.order;
    if (threadIdx.x == 0) {
        fetched.order.next = first_slot(channel, position);
    }
    __syncthreads();
    for (unsigned slot = order.next; slot != SCAN_NO_SLOT; slot = order.next) {
        __syncthreads();
        if (threadIdx.x < ORDER_WORDS) {
            fetched.words[threadIdx.x] =
                reinterpret_cast<const u64 *>(&guard_scan_orders[slot])[threadIdx.x];
        }
        __syncthreads();
        scan(order.job, order.axes, blockIdx.x, gridDim.x, ring->slots);
    }
}

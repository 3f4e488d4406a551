/*
 * Runs a grid, one block at a time. A block that seems to wait for another is set aside, and more
 * blocks start: that is what a grid-wide barrier or a single-pass scan needs. A grid that seems
 * to wait for something outside it is handed back to the caller.
 */
#include "sim/ptx/machine.h"

#include <errno.h>
#include <fenv.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    PATIENT_ROUNDS = 4, /* in which a block may poll before it is set aside */
    PATIENT_PASSES =
        32, /* over all blocks, with polls and no end, before the grid is handed back */
    MAX_RESIDENT_BLOCKS = 8192,
    DYNAMIC_SHARED_ALIGNMENT = 16,
};

/* Block numbers in the order (first + n * stride) % total, or lowest first on request. */
struct block_order {
    uint64_t total;
    uint64_t left;
    uint64_t next;
    uint64_t stride;
    uint64_t lowest;
    unsigned char *started; /* a bit for each block; NULL when they run in order */
};

struct ptx_run {
    struct grid grid;
    struct block_order order;
    struct block *resident;
};

/* Keeps one block's buffers for the next launch. */
static struct block *_Atomic spare_block;

static void free_block(struct block *block)
{
    if (!block) {
        return;
    }
    while (block->frames) {
        struct frame *frame = block->frames;
        block->frames = frame->next_in_block;
        free(frame->registers);
        free(frame);
    }
    for (size_t i = 0; i < MAX_WARPS; i++) {
        free(block->warps[i].stacks);
    }
    free(block->shared);
    free(block);
}

static struct block *obtain_block(size_t shared_bytes)
{
    struct block *block = atomic_exchange(&spare_block, NULL);
    if (!block) {
        block = aligned_alloc(_Alignof(struct block), sizeof *block);
        if (!block) {
            return NULL;
        }
        memset(block, 0, sizeof *block);
    }
    if (!block->shared || block->shared_capacity < shared_bytes) {
        free(block->shared);
        block->shared = malloc(shared_bytes + 1);
        block->shared_capacity = shared_bytes;
        if (!block->shared) {
            free_block(block);
            return NULL;
        }
    }
    return block;
}

static void reset_warp(struct grid *grid, struct block *block, uint32_t index)
{
    struct warp *warp = &block->warps[index];
    uint32_t threads_left = grid->threads_per_block - index * WARP_SIZE;
    warp->live = (uint32_t)low_bits(threads_left);
    warp->at_barrier = 0;
    warp->at_exchange = 0;
    warp->yielded = 0;
    warp->impatience = 0;
    memset(warp->polled, 0, sizeof warp->polled);
    warp->index = index;
    warp->has_started = false;
    memset(warp->arrived, 0, sizeof warp->arrived);
    memset(warp->waiting, 0, sizeof warp->waiting);
    warp->block = block;
    warp->grid = grid;
}

static struct block *start_block(struct grid *grid, uint64_t number)
{
    struct block *block = obtain_block(grid->shared_bytes);
    if (!block) {
        grid->has_failed = true;
        ptx_fail_out_of_memory(grid->error);
        return NULL;
    }
    for (size_t axis = 0; axis < COUNT_OF(block->position); axis++) {
        block->position[axis] = (uint32_t)(number % grid->launch->grid[axis]);
        number /= grid->launch->grid[axis];
    }
    memset(block->shared, GARBAGE_BYTE, grid->shared_bytes);
    memset(block->barriers, 0, sizeof block->barriers);
    for (struct frame *frame = block->frames; frame; frame = frame->next_in_block) {
        frame->lanes = 0;
    }
    block->next = NULL;
    block->live_warps = grid->warps_per_block;
    for (uint32_t i = 0; i < grid->warps_per_block; i++) {
        reset_warp(grid, block, i);
    }
    return block;
}

static void report_deadlock(struct block *block)
{
    struct warp *warp = block->warps;
    while (!warp->live) {
        warp++;
    }
    uint32_t lanes = warp->at_exchange ? warp->at_exchange : warp->live;
    ptx_fault(warp, first_lane(lanes), PTX_TRAP, "a %s can never complete",
              warp->at_exchange ? "warp-wide barrier or exchange" : "barrier");
}

/* Returns false if the block is still polling. */
static bool run_block(struct grid *grid, struct block *block)
{
    unsigned polling_rounds = 0;
    while (block->live_warps > 0 && !grid->has_failed) {
        bool has_run = false;
        bool has_yielded = false;
        for (uint32_t i = 0; i < grid->warps_per_block; i++) {
            struct warp *warp = &block->warps[i];
            if (warp->live & ~(warp->at_barrier | warp->at_exchange)) {
                ptx_run_warp(warp);
                has_run = true;
                has_yielded |= warp->yielded != 0;
            }
        }
        if (!has_run) {
            report_deadlock(block);
        }
        polling_rounds += has_yielded;
        if (polling_rounds == PATIENT_ROUNDS) {
            return false;
        }
    }
    return true;
}

static uint64_t greatest_common_divisor(uint64_t a, uint64_t b)
{
    while (b) {
        uint64_t remainder = a % b;
        a = b;
        b = remainder;
    }
    return a;
}

static bool shuffle_order(struct block_order *order, uint64_t seed)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    uint64_t mixed = seed * golden_ratio;
    order->next = (mixed >> 32) % order->total;
    order->stride = ((mixed * golden_ratio) >> 32) % order->total;
    while (greatest_common_divisor(order->stride, order->total) != 1) {
        order->stride++;
    }
    order->started = calloc(order->total / 8 + 1, 1);
    return order->started != NULL;
}

/* Kernels rely on lower blocks having started, so one that waits gets those first. */
static uint64_t take_block_number(struct block_order *order, bool wants_lowest)
{
    order->left--;
    if (!order->started) {
        return order->lowest++;
    }
    uint64_t *cursor = wants_lowest ? &order->lowest : &order->next;
    while (order->started[*cursor / 8] >> (*cursor % 8) & 1) {
        *cursor = (*cursor + (wants_lowest ? 1 : order->stride)) % order->total;
    }
    order->started[*cursor / 8] |= 1U << (*cursor % 8);
    return *cursor;
}

/* Runs the block, unlinking it if it ends. Returns the link to the one after it. */
static struct block **visit_block(struct grid *grid, struct block **link)
{
    struct block *block = *link;
    if (!run_block(grid, block)) {
        return &block->next;
    }
    *link = block->next;
    free_block(atomic_exchange(&spare_block, block));
    return link;
}

/* Returns false if the grid is still polling. */
static bool run_blocks(struct ptx_run *run)
{
    struct grid *grid = &run->grid;
    struct block_order *order = &run->order;
    unsigned vain_passes = 0;
    while (run->resident || (order->left > 0 && !grid->has_failed)) {
        size_t visited = 0;
        size_t waiting = 0;
        struct block **link = &run->resident;
        grid->has_polled = false;
        for (; *link; visited++) {
            struct block **next = visit_block(grid, link);
            waiting += next != link;
            link = next;
        }
        vain_passes = grid->has_polled && waiting == visited ? vain_passes + 1 : 0;
        if (vain_passes == PATIENT_PASSES && !grid->has_failed) {
            return false;
        }
        /* Doubling keeps the polling that a grid-wide barrier costs linear in its size. */
        size_t to_start = waiting < MAX_RESIDENT_BLOCKS ? waiting + 1 : 0;
        for (; to_start > 0 && order->left > 0 && !grid->has_failed; to_start--) {
            *link = start_block(grid, take_block_number(order, waiting > 0));
            link = *link ? visit_block(grid, link) : link;
        }
    }
    return true;
}

static bool check_launch(const struct ptx_kernel *kernel, const struct ptx_launch *launch,
                         struct ptx_error *error)
{
    const struct ptx_kernel_info *info = &kernel->info;
    if (!info->has_code) {
        return ptx_fail(error, PTX_NO_CODE, "there is no PTX for kernel %s", info->name);
    }
    uint32_t device = kernel->module->architecture;
    const struct instruction *first = kernel->functions->code;
    bool is_empty = first->execute == ptx_execute_return;
    if (is_empty && info->target > device && info->param_count > 0) {
        return ptx_fail(error, PTX_UNSUPPORTED,
                        "the PTX for sm_%u cannot stand in for the machine code for sm_%u "
                        "(simulate an sm_%u device): it has an empty body for kernel %s",
                        info->target, device, info->target, info->name);
    }
    double threads = (double)launch->block[0] * launch->block[1] * launch->block[2];
    if (threads < 1 || threads > MAX_WARPS * WARP_SIZE ||
        launch->dynamic_shared_bytes > MAX_SHARED_BYTES) {
        return ptx_fail(error, PTX_UNSUPPORTED,
                        "no block has %.0f threads and %u bytes of shared memory, in kernel %s",
                        threads, launch->dynamic_shared_bytes, info->name);
    }
    return true;
}

static struct ptx_run *begin_run(struct ptx_kernel *kernel, const struct ptx_launch *launch)
{
    struct ptx_run *run = calloc(1, sizeof *run);
    if (!run) {
        return NULL;
    }
    struct grid *grid = &run->grid;
    grid->kernel = kernel;
    grid->launch = launch;
    grid->threads_per_block = launch->block[0] * launch->block[1] * launch->block[2];
    grid->warps_per_block = (grid->threads_per_block + WARP_SIZE - 1) / WARP_SIZE;
    grid->dynamic_shared_base =
        (uint32_t)round_up(round_up(kernel->info.static_shared_bytes, DYNAMIC_SHARED_ALIGNMENT),
                           kernel->dynamic_shared_alignment);
    grid->shared_bytes = launch->dynamic_shared_bytes
                             ? grid->dynamic_shared_base + launch->dynamic_shared_bytes
                             : kernel->info.static_shared_bytes;

    uint64_t total = (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
    run->order = (struct block_order){.total = total, .left = total};
    if (launch->seed && total > 1 && !shuffle_order(&run->order, launch->seed)) {
        free(run);
        return NULL;
    }
    return run;
}

void ptx_run_abandon(struct ptx_run *run)
{
    while (run->resident) {
        struct block *block = run->resident;
        run->resident = block->next;
        free_block(block);
    }
    free(run->order.started);
    free(run);
}

static bool advance(struct ptx_kernel *kernel, const struct ptx_launch *launch,
                    struct ptx_run **run, struct ptx_error *error)
{
    if (!*run) {
        if (!check_launch(kernel, launch, error)) {
            return false;
        }
        *run = begin_run(kernel, launch);
        if (!*run) {
            return ptx_fail_out_of_memory(error);
        }
    }
    struct grid *grid = &(*run)->grid;
    grid->error = error;
    /* Memory may have been unmapped meanwhile. */
    memset(grid->regions, 0, sizeof grid->regions);
    bool has_ended = run_blocks(*run);
    bool has_failed = grid->has_failed;
    if (has_ended) {
        ptx_run_abandon(*run);
        *run = NULL;
    }
    return !has_failed;
}

bool ptx_kernel_advance(struct ptx_kernel *kernel, const struct ptx_launch *launch,
                        struct ptx_run **run, struct ptx_error *error)
{
    int saved_errno = errno;
    fenv_t environment;
    fegetenv(&environment);
    fesetenv(FE_DFL_ENV);
    bool is_sound = advance(kernel, launch, run, error);
    fesetenv(&environment);
    errno = saved_errno;
    return is_sound;
}

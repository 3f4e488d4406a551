#include "reducers/scan/scanner.h"

#include <errno.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "common/base/heap.h"
#include "common/base/message.h"
#include "common/loader/driver_failure.h"
#include "common/system/system.h"

static const size_t RING_BYTES = sizeof(struct scan_ring);

extern const unsigned char scan_image[];

struct loss scans_in_graph = {.description = "the replays of a graph may go unscanned"};

enum kernel_role {
    KERNEL_FEW,
    KERNEL_MANY,
    KERNEL_COUNTER,
    KERNEL_NODE,
    KERNEL_COUNT
};

static const char *const KERNEL_NAMES[KERNEL_COUNT] = {
    [KERNEL_FEW] = "guard_scan_few",
    [KERNEL_MANY] = "guard_scan_many",
    [KERNEL_COUNTER] = "guard_scan_count",
    [KERNEL_NODE] = "guard_scan_posted",
};

struct scanner {
    CUcontext context;
    CUfunction kernels[KERNEL_COUNT];
    _Atomic(CUstream) own_stream;
    unsigned max_blocks;
    atomic_bool has_failed;
    struct scan_ring *ring;
    struct board *board;
    CUdeviceptr ring_on_device;
    uint32_t free_count;
    struct scan_ticket free_tickets[SCAN_SLOT_COUNT];
};

/* Loading a module is lazy; left so, the first scan could stall behind a waiting NCCL kernel. */
static CUresult load_now(CUmodule module, const char *name, CUfunction *kernel)
{
    int registers = 0;
    CUresult status = driver.cuModuleGetFunction(kernel, module, name);
    if (status != CUDA_SUCCESS) {
        return status;
    }
    if (driver.cuFuncLoad != NULL) {
        return driver.cuFuncLoad(*kernel);
    }
    return driver.cuFuncGetAttribute(&registers, CU_FUNC_ATTRIBUTE_NUM_REGS, *kernel);
}

static CUresult load_kernels(struct scanner *scanner)
{
    CUmodule module = NULL;
    CUresult status = driver.cuModuleLoadData(&module, scan_image);
    for (int role = 0; role < KERNEL_COUNT && status == CUDA_SUCCESS; role++) {
        status = load_now(module, KERNEL_NAMES[role], &scanner->kernels[role]);
    }
    return status;
}

static CUresult size_grids(struct scanner *scanner)
{
    CUdevice device = 0;
    int count = 0;
    CUresult status = driver.cuCtxGetDevice(&device);
    if (status == CUDA_SUCCESS) {
        status =
            driver.cuDeviceGetAttribute(&count, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device);
    }
    scanner->max_blocks = (unsigned)count * SCAN_BLOCKS_PER_MULTIPROCESSOR;
    return status;
}

/* The ring is our own mapping, so that a device reset cannot take it from the draining thread. */
static CUresult map_ring(struct scanner *scanner)
{
    void *ring = mmap(NULL, RING_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (ring == MAP_FAILED) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    /* Copy-on-write after a fork would part the parent from the pages that the GPU writes. */
    CUresult status = CUDA_ERROR_OUT_OF_MEMORY;
    /* A sandbox's kernel may not know that advice. */
    if (madvise(ring, RING_BYTES, MADV_DONTFORK) == 0 || errno != ENOMEM) {
        status = driver.cuMemHostRegister_v2(ring, RING_BYTES, CU_MEMHOSTREGISTER_DEVICEMAP);
    }
    if (status != CUDA_SUCCESS) {
        munmap(ring, RING_BYTES);
        return status;
    }
    scanner->ring = ring;
    return driver.cuMemHostGetDevicePointer_v2(&scanner->ring_on_device, ring, 0);
}

static CUresult set_up(struct scanner *scanner)
{
    CUresult status = load_kernels(scanner);
    if (status == CUDA_SUCCESS) {
        status = size_grids(scanner);
    }
    return status == CUDA_SUCCESS ? map_ring(scanner) : status;
}

/* In any other mode these calls would break a capture that is under way on some stream. */
static CUresult in_relaxed_mode(CUresult (*act)(struct scanner *), struct scanner *scanner)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    CUresult status = driver.cuThreadExchangeStreamCaptureMode(&mode);
    if (status != CUDA_SUCCESS) {
        return status;
    }
    bool entered = driver_enter(scanner->context);
    status = given_up_because() == NULL ? act(scanner) : CUDA_ERROR_INVALID_CONTEXT;
    driver_leave(entered);
    (void)DRIVER_UNDO(cuThreadExchangeStreamCaptureMode, &mode);
    return status;
}

static bool is_untold(CUresult status)
{
    return !driver_note_if_sticky((int)status) && given_up_because() == NULL;
}

static void tell_of_failed_set_up(CUresult status)
{
    static atomic_flag has_said = ATOMIC_FLAG_INIT;
    if (!is_untold(status) || atomic_flag_test_and_set(&has_said)) {
        return;
    }
    if (status == CUDA_ERROR_OUT_OF_MEMORY) {
        message("values will not be scanned: setting up ran out of memory; order is still checked");
    } else {
        message("values will not be scanned: setting up failed with CUDA error %d (this build "
                "needs a driver for CUDA %d or later); order is still checked",
                status, CUDA_VERSION / 1000);
    }
}

struct scanner *scanner_open(void *context_handle)
{
    struct scanner *scanner = HEAP_NEW(struct scanner);
    scanner->context = context_handle;
    CUresult status = in_relaxed_mode(set_up, scanner);
    if (status != CUDA_SUCCESS) {
        tell_of_failed_set_up(status);
        heap_free(scanner);
        return NULL;
    }
    scanner->board = board_create(&scanner->ring->board);
    for (uint32_t slot = SCAN_SLOT_COUNT; slot > 0; slot--) {
        scanner->free_tickets[scanner->free_count++].slot = slot - 1;
    }
    return scanner;
}

bool scanner_take_slot(struct scanner *scanner, struct scan_ticket *ticket)
{
    if (scanner->free_count == 0 || atomic_load(&scanner->has_failed)) {
        return false;
    }
    *ticket = scanner->free_tickets[--scanner->free_count];
    ticket->sequence++;
    return true;
}

bool scanner_can_spare_slots(const struct scanner *scanner, size_t count)
{
    return scanner->free_count >= SCAN_SLOT_COUNT / 2 + count;
}

bool scanner_read(const struct scanner *scanner, struct scan_ticket ticket,
                  struct scan_result *result)
{
    const struct scan_slot *slot = &scanner->ring->slots[ticket.slot];
    if (__atomic_load_n(&slot->sequence, __ATOMIC_ACQUIRE) != ticket.sequence) {
        return false;
    }
    *result = slot->result;
    return true;
}

const struct scan_map *scanner_map(const struct scanner *scanner, struct scan_ticket ticket)
{
    return &scanner->ring->slots[ticket.slot].map;
}

void scanner_return_slot(struct scanner *scanner, struct scan_ticket ticket)
{
    board_withdraw(scanner->board, ticket.slot);
    scanner->free_tickets[scanner->free_count++] = ticket;
}

static bool goes_on_after(struct scanner *scanner, CUresult status)
{
    if (status != CUDA_SUCCESS && !atomic_exchange(&scanner->has_failed, true) &&
        is_untold(status)) {
        message("a scan failed to launch with CUDA error %d; values are no longer scanned on that "
                "GPU",
                status);
    }
    return status == CUDA_SUCCESS;
}

bool scanner_launch_gated(struct scanner *scanner, void *stream_handle,
                          const struct scan_request *requests, size_t count, size_t gate_count)
{
    /* The short kernel's parameter is the start of the long one's. */
    struct scan_many batch;
    batch.header.slots = scanner->ring_on_device + offsetof(struct scan_ring, slots);
    size_t entries = batch_fill(&batch, requests, count);
    batch.header.gate_count = (uint32_t)gate_count;
    /* Behind gates, blocks are started in every step and have work once in a long while. */
    unsigned max_blocks = gate_count > 0 ? 1 : scanner->max_blocks;
    struct scan_grid grid = batch_share_blocks(&batch, requests, max_blocks);
    CUfunction kernel = scanner->kernels[entries <= SCAN_FEW_ENTRIES ? KERNEL_FEW : KERNEL_MANY];
    void *arguments[] = {&batch};

    bool entered = driver_enter(scanner->context);
    CUresult status = driver.cuLaunchKernel(kernel, grid.blocks, 1, 1, grid.threads, 1, 1, 0,
                                            stream_handle, arguments, NULL);
    driver_leave(entered);
    return goes_on_after(scanner, status);
}

static CUresult create_own_stream(struct scanner *scanner)
{
    CUstream created = NULL;
    CUstream none = NULL;
    CUresult status = driver.cuStreamCreate(&created, CU_STREAM_NON_BLOCKING);
    atomic_compare_exchange_strong(&scanner->own_stream, &none, created);
    return status;
}

/* Only when it is needed: each stream changes which of the job's share a hardware queue. */
void *scanner_own_stream(struct scanner *scanner)
{
    if (scanner->own_stream == NULL) {
        goes_on_after(scanner, in_relaxed_mode(create_own_stream, scanner));
    }
    return scanner->own_stream;
}

/* A kernel of the job's may fill the GPU until the thread that waits here releases it. */
static CUresult wait_for_own_stream(struct scanner *scanner)
{
    int64_t deadline = milliseconds_on(CLOCK_MONOTONIC) + OWN_STREAM_MILLISECONDS;
    CUresult status = driver.cuStreamQuery(scanner->own_stream);
    while (status == CUDA_ERROR_NOT_READY && milliseconds_on(CLOCK_MONOTONIC) < deadline) {
        sched_yield();
        status = driver.cuStreamQuery(scanner->own_stream);
    }
    return status;
}

bool scanner_wait_for_own_stream(struct scanner *scanner)
{
    return goes_on_after(scanner, in_relaxed_mode(wait_for_own_stream, scanner));
}

struct board *scanner_board(const struct scanner *scanner)
{
    return scanner->board;
}

bool scanner_post(struct scanner *scanner, uint64_t place, const struct view *view,
                  enum dtype dtype, struct scan_ticket ticket)
{
    struct scan_order order = {.place = place};
    scan_describe(&(struct scan_request){view, dtype, ticket}, &order.job, order.axes);
    return board_post(scanner->board, order);
}

/* The counter's kernel takes only the first two arguments. */
static void *add_node(const struct scanner *scanner, CUgraph graph, CUfunction kernel,
                      struct scan_grid grid, uint32_t channel, struct scan_node_spec spec)
{
    CUdeviceptr ring = scanner->ring_on_device;
    void *arguments[] = {&ring, &channel, &spec.position};
    CUDA_KERNEL_NODE_PARAMS_v2 launch = {
        .func = kernel,
        .gridDimX = grid.blocks,
        .gridDimY = 1,
        .gridDimZ = 1,
        .blockDimX = grid.threads,
        .blockDimY = 1,
        .blockDimZ = 1,
        .kernelParams = arguments,
    };
    CUgraphNode node = NULL;
    bool entered = driver_enter(scanner->context);
    bool is_added = DRIVER_TRY(&scans_in_graph, cuGraphAddKernelNode_v2, &node, graph,
                               spec.dependencies, spec.dependency_count, &launch);
    driver_leave(entered);
    return is_added ? node : NULL;
}

void *scanner_add_counter_node(const struct scanner *scanner, void *graph,
                               const struct channel *channel)
{
    return add_node(scanner, graph, scanner->kernels[KERNEL_COUNTER],
                    (struct scan_grid){1, SCAN_MAX_THREADS}, channel->index,
                    (struct scan_node_spec){0});
}

void *scanner_add_scan_node(const struct scanner *scanner, void *graph,
                            const struct channel *channel, struct scan_node_spec spec)
{
    return add_node(scanner, graph, scanner->kernels[KERNEL_NODE],
                    scan_grid_for(spec.bytes, scanner->max_blocks), channel->index, spec);
}

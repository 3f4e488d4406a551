#include "reducers/scan/scanner.h"

#include <stdatomic.h>
#include <sys/mman.h>

#include "common/driver.h"
#include "common/heap.h"
#include "common/message.h"

enum {
    BLOCKS_PER_MULTIPROCESSOR = 4,
    VECTORS_PER_THREAD = 4,
    WIDTH_COUNT = 4
};

_Static_assert((int)SCAN_MAX_RANK == (int)VIEW_MAX_RANK, "a job holds any view");

/* By the logarithm of the element size. */
static const char *const KERNEL_NAMES[WIDTH_COUNT] = {"guard_scan_8", "guard_scan_16",
                                                      "guard_scan_32", "guard_scan_64"};

/* What the host shares with the device. */
struct ring {
    struct scan_slot slots[SCAN_SLOT_COUNT];
    struct scan_board board;
};

static const size_t RING_BYTES = sizeof(struct ring);

extern const unsigned char scan_image[];

struct scanner {
    CUcontext context;
    CUfunction kernels[WIDTH_COUNT];
    CUfunction counter_kernel;
    CUfunction node_kernel;
    unsigned max_blocks;
    atomic_bool has_failed;
    struct ring *ring;
    struct board *board;
    CUdeviceptr ring_on_device;
    uint64_t last_sequence;
    uint32_t free_count;
    uint32_t free_slots[SCAN_SLOT_COUNT];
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
    for (int width = 0; width < WIDTH_COUNT && status == CUDA_SUCCESS; width++) {
        status = load_now(module, KERNEL_NAMES[width], &scanner->kernels[width]);
    }
    if (status == CUDA_SUCCESS) {
        status = load_now(module, "guard_scan_count", &scanner->counter_kernel);
    }
    return status == CUDA_SUCCESS ? load_now(module, "guard_scan_posted", &scanner->node_kernel)
                                  : status;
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
    scanner->max_blocks = (unsigned)count * BLOCKS_PER_MULTIPROCESSOR;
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
    madvise(ring, RING_BYTES, MADV_DONTFORK);
    CUresult status = driver.cuMemHostRegister_v2(ring, RING_BYTES, CU_MEMHOSTREGISTER_DEVICEMAP);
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

struct scanner *scanner_open(void *context_handle)
{
    struct scanner *scanner = HEAP_NEW(struct scanner);
    scanner->context = context_handle;

    /* In any other mode these calls would break a capture that is under way on some stream. */
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    bool entered = driver_enter(scanner->context);
    CUresult status = set_up(scanner);
    driver_leave(entered);
    driver.cuThreadExchangeStreamCaptureMode(&mode);

    if (status != CUDA_SUCCESS) {
        message("values will not be scanned: setting up failed with CUDA error %d (this build "
                "needs a driver for CUDA %d or later); order is still checked",
                status, CUDA_VERSION / 1000);
        heap_free(scanner);
        return NULL;
    }
    scanner->board = board_create(&scanner->ring->board);
    for (uint32_t slot = SCAN_SLOT_COUNT; slot > 0; slot--) {
        scanner->free_slots[scanner->free_count++] = slot - 1;
    }
    return scanner;
}

bool scanner_take_slot(struct scanner *scanner, struct scan_ticket *ticket)
{
    if (scanner->free_count == 0 || atomic_load(&scanner->has_failed)) {
        return false;
    }
    ticket->slot = scanner->free_slots[--scanner->free_count];
    ticket->sequence = ++scanner->last_sequence;
    return true;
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

void scanner_return_slot(struct scanner *scanner, struct scan_ticket ticket)
{
    board_withdraw(scanner->board, ticket.slot);
    scanner->free_slots[scanner->free_count++] = ticket.slot;
}

static struct scan_job job_for(const struct scanner *scanner, const struct view *view,
                               const struct float_format *format, struct scan_ticket ticket)
{
    struct scan_job job = {
        .base = view->base,
        .element_count = view_size(view) / format->size,
        .run_elements = view->run / format->size,
        .rank = view->rank,
        .first_normal = 1ULL << format->mantissa_bits,
        .first_nonfinite = format->first_nonfinite,
        .first_nan = format->first_nan,
        .slot = ticket.slot,
        .sequence = ticket.sequence,
        .slot_address = scanner->ring_on_device + ticket.slot * sizeof(struct scan_slot),
    };
    for (uint32_t i = 0; i < view->rank; i++) {
        job.counts[i] = view->axes[i].count;
        job.strides[i] = (uint64_t)view->axes[i].stride;
    }
    return job;
}

static uint64_t divide_up(uint64_t dividend, uint64_t divisor)
{
    return (dividend + divisor - 1) / divisor;
}

struct grid {
    unsigned blocks;
    unsigned threads;
};

static struct grid grid_for(const struct scanner *scanner, uint64_t bytes)
{
    /* Even an empty view needs a warp, to publish its result. */
    uint64_t warps =
        divide_up(max_u64(bytes, 1), SCAN_VECTOR_BYTES * VECTORS_PER_THREAD * SCAN_WARP_SIZE);
    uint64_t threads = min_u64(warps * SCAN_WARP_SIZE, SCAN_MAX_THREADS);
    uint64_t blocks = min_u64(divide_up(warps * SCAN_WARP_SIZE, threads), scanner->max_blocks);
    return (struct grid){(unsigned)blocks, (unsigned)threads};
}

bool scanner_launch(struct scanner *scanner, void *stream_handle, const struct view *view,
                    enum dtype dtype, struct scan_ticket ticket)
{
    const struct float_format *format = float_format_of(dtype);
    struct scan_job job = job_for(scanner, view, format, ticket);
    struct grid grid = grid_for(scanner, view_size(view));
    CUfunction kernel = scanner->kernels[__builtin_ctz(format->size)];
    void *arguments[] = {&job};

    bool entered = driver_enter(scanner->context);
    CUresult status = driver.cuLaunchKernel(kernel, grid.blocks, 1, 1, grid.threads, 1, 1, 0,
                                            stream_handle, arguments, NULL);
    driver_leave(entered);
    if (status != CUDA_SUCCESS && !atomic_exchange(&scanner->has_failed, true)) {
        message("a scan failed to launch with CUDA error %d; values are no longer scanned on that "
                "GPU",
                status);
    }
    return status == CUDA_SUCCESS;
}

struct board *scanner_board(const struct scanner *scanner)
{
    return scanner->board;
}

bool scanner_post(struct scanner *scanner, uint64_t place, const struct view *view,
                  enum dtype dtype, struct scan_ticket ticket)
{
    const struct float_format *format = float_format_of(dtype);
    struct scan_job job = job_for(scanner, view, format, ticket);
    return board_post(scanner->board, place, &job, format->size);
}

/* The counter's kernel takes only the first two arguments. */
static void *add_node(const struct scanner *scanner, CUgraph graph, CUfunction kernel,
                      struct grid grid, uint32_t channel, struct scan_node_spec spec)
{
    CUdeviceptr board = scanner->ring_on_device + offsetof(struct ring, board);
    void *arguments[] = {&board, &channel, &spec.position};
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
    CUresult status = driver.cuGraphAddKernelNode_v2(&node, graph, spec.dependencies,
                                                     spec.dependency_count, &launch);
    driver_leave(entered);
    return status == CUDA_SUCCESS ? node : NULL;
}

void *scanner_add_counter_node(const struct scanner *scanner, void *graph,
                               const struct channel *channel)
{
    return add_node(scanner, graph, scanner->counter_kernel, (struct grid){1, 1}, channel->index,
                    (struct scan_node_spec){0});
}

void *scanner_add_scan_node(const struct scanner *scanner, void *graph,
                            const struct channel *channel, struct scan_node_spec spec)
{
    return add_node(scanner, graph, scanner->node_kernel, grid_for(scanner, spec.bytes),
                    channel->index, spec);
}

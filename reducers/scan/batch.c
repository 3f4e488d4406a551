#include "reducers/scan/batch.h"

enum {
    BYTES_PER_WARP = SCAN_VECTOR_BYTES * SCAN_VECTORS_IN_FLIGHT * SCAN_WARP_SIZE,
    WARPS_PER_BLOCK = SCAN_MAX_THREADS / SCAN_WARP_SIZE,
};

_Static_assert((int)SCAN_MAX_RANK == (int)VIEW_MAX_RANK, "a job holds any view");
_Static_assert(sizeof(struct scan_many) <= SCAN_PARAMETER_LIMIT, "any driver takes a batch");
_Static_assert(SCAN_MANY_ENTRIES <= UINT8_MAX, "a job can name any entry");
_Static_assert(SCAN_SLOT_COUNT <= UINT16_MAX, "a job can name any slot");

void scan_describe(const struct scan_request *request, struct scan_job *job, union scan_entry *axes)
{
    const struct view *view = request->view;
    const struct float_format *format = float_format_of(request->dtype);
    *job = (struct scan_job){
        .base = view->base,
        .run_elements = view->run >> __builtin_ctz(format->size),
        .width = format->size,
        .mantissa_bits = format->mantissa_bits,
        .has_inf = format->first_nan != format->first_nonfinite,
        .rank = view->rank,
        .sequence = request->ticket.sequence,
        .slot = (uint16_t)request->ticket.slot,
    };
    for (uint32_t i = 0; i < view->rank; i++) {
        axes[i].axis = (struct scan_axis){view->axes[i].count, (uint64_t)view->axes[i].stride};
    }
}

static uint64_t divide_up(uint64_t dividend, uint64_t divisor)
{
    return (dividend + divisor - 1) / divisor;
}

struct scan_grid scan_grid_for(uint64_t bytes, unsigned max_blocks)
{
    /* Even an empty view needs a warp, to publish its result. */
    uint64_t warps = divide_up(max_u64(bytes, 1), BYTES_PER_WARP);
    return (struct scan_grid){
        .blocks = (unsigned)min_u64(divide_up(warps, WARPS_PER_BLOCK), max_blocks),
        .threads = (unsigned)min_u64(warps, WARPS_PER_BLOCK) * SCAN_WARP_SIZE,
    };
}

size_t batch_fill(struct scan_many *batch, const struct scan_request *requests, size_t count)
{
    size_t used = count;
    batch->header.job_count = (uint32_t)count;
    batch->header.gate_count = 0;
    for (size_t i = 0; i < count; i++) {
        struct scan_job *job = &batch->entries[i].job;
        scan_describe(&requests[i], job, batch->entries + used);
        job->first_axis = used;
        used += job->rank;
    }
    return used;
}

struct scan_grid batch_share_blocks(struct scan_many *batch, const struct scan_request *requests,
                                    unsigned max_blocks)
{
    const uint32_t count = batch->header.job_count;
    struct scan_grid whole = {0};
    if (max_blocks * count > UINT16_MAX) {
        max_blocks = UINT16_MAX / count;
    }
    for (uint32_t i = 0; i < count; i++) {
        struct scan_grid own = scan_grid_for(view_size(requests[i].view), max_blocks);
        whole.blocks += own.blocks;
        whole.threads = (unsigned)max_u64(whole.threads, own.threads);
        batch->entries[i].job.end_block = (uint16_t)whole.blocks;
    }
    return whole;
}

#include "reducers/order/host_transfers.h"

#include <stdlib.h>
#include <string.h>

#include "common/signals/pages.h"
#include "reducers/memory/memory.h"
#include "reducers/order/streams.h"
#include "reducers/order/unseen_waits.h"

static enum ordering weakest_recycling;

/* Then PyTorch's pinned allocator polls on a thread that cannot be told from a watchdog. */
static bool has_background_allocator(void)
{
    static const char *const VARIABLES[] = {"PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF"};
    for (size_t i = 0; i < COUNT_OF(VARIABLES); i++) {
        const char *value = getenv(VARIABLES[i]);
        if (value != NULL && strstr(value, "pinned_use_background_threads") != NULL) {
            return true;
        }
    }
    return false;
}

void host_transfers_begin(void)
{
    weakest_recycling = has_background_allocator() ? ORDERED_FOR_REUSE : ORDERED_FOR_PINNED_REUSE;
}

static void watch(const struct op *op, const struct access *access, const struct buffer *allocation)
{
    /* A stream that waits for a word in memory may be waiting for this very access. */
    if (unseen_waits_before(&op->stream->clock) != 0 || allocation->cannot_be_protected ||
        !range_contains(allocation->node.range, view_range(&access->view))) {
        coverage_add(MISSED_HOST_TRANSFERS, 1);
        return;
    }
    pages_watch(&(struct transfer_in_flight){
        .access = *access,
        .label = label_of(op),
        .is_copy = op->is_copy,
        .moment = clock_last(&op->stream->clock, op->stream->lane),
    });
}

static bool lies_in(const struct transfer_in_flight *transfer, const void *range)
{
    return range_overlaps(view_range(&transfer->access.view), *(const struct range *)range);
}

static bool is_recycled_by(const struct transfer_in_flight *transfer, const void *range)
{
    return transfer->may_be_recycled && lies_in(transfer, range);
}

/* Each pinned block is an allocation of its own, and an earlier tensor may have been larger. */
void host_transfers_note_birth(uint64_t address)
{
    const struct buffer *block = memory_allocation_at(address);
    if (block != NULL && block->kind == MEMORY_PINNED) {
        pages_release_where(is_recycled_by, &block->node.range);
    }
}

static void count_unwatched(const struct op *op)
{
    for (size_t i = 0; i < op->access_count; i++) {
        const struct buffer *allocation = memory_allocation_at(op->accesses[i].view.base);
        if (allocation != NULL && allocation->kind == MEMORY_PINNED) {
            coverage_count_locked(MISSED_HOST_SIDES);
            op->stream->pinned_transfer = clock_last(&op->stream->clock, op->stream->lane);
            op->stream->pinned_transfer_site = op->site;
            return;
        }
    }
}

/* PyTorch's blocking copies and item() wait before they return, so the job has no time to race. */
void host_transfers_note_wait(struct stream *stream, const struct site *site)
{
    if (site == stream->pinned_transfer_site &&
        clock_last(&stream->clock, stream->lane).tick == stream->pinned_transfer.tick) {
        coverage_add(MISSED_HOST_SIDES, -1);
    }
    stream->pinned_transfer_site = NULL;
}

void host_transfers_watch(const struct op *op)
{
    if (!pages_are_watched()) {
        if ((op->effect == EFFECT_UPLOAD || op->reads_into == SINK_HOST) && !op->blocks_host) {
            count_unwatched(op);
        }
        return;
    }
    for (size_t i = 0; i < op->access_count; i++) {
        const struct access *access = &op->accesses[i];
        const struct buffer *allocation = memory_allocation_at(access->view.base);
        if (allocation == NULL || allocation->kind != MEMORY_PINNED) {
            continue;
        }
        if (access->direction & WRITES) {
            struct range range = view_range(&access->view);
            pages_release_where(is_recycled_by, &range);
        }
        if (access->certainty == CERTAINTY_EXACT && !op->blocks_host) {
            watch(op, access, allocation);
        }
    }
}

static bool is_awaited(const struct transfer_in_flight *transfer, const void *unused)
{
    (void)unused;
    return host_has_passed(transfer->moment) >= ORDERED_BY_LUCK;
}

static bool may_be_recycled(const struct transfer_in_flight *transfer)
{
    return host_has_passed(transfer->moment) >= weakest_recycling;
}

void host_transfers_release_awaited(void)
{
    if (pages_are_watched()) {
        pages_release_where(is_awaited, NULL);
        pages_note_recycling(may_be_recycled);
    }
}

void host_transfers_forget(struct range range)
{
    if (pages_are_watched()) {
        pages_release_where(lies_in, &range);
    }
}

#include "interpose/host/access.h"

#include <cuda.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/heap.h"
#include "common/results/coverage.h"
#include "common/system/own_thread.h"
#include "interpose/call/lifecycle.h"
#include "interpose/host/pages.h"
#include "interpose/host/signals.h"
#include "interpose/host/trap.h"
#include "interpose/host/witness.h"
#include "reducers/memory/memory.h"
#include "reducers/order/streams.h"
#include "reducers/order/unseen_waits.h"

static bool is_on;
static enum ordering weakest_recycling;
static struct intervals exempt;
static struct interval_list found;

static bool is_asked_for(void)
{
    return option_choice_from_environment(OPTION_HOST_ACCESS) == SWITCH_ON &&
           option_choice_from_environment(OPTION_MODE) != MODE_OFF;
}

/* Threads may block signals long before CUDA is first used. */
__attribute__((constructor)) static void prepare(void)
{
    if (is_asked_for()) {
        signals_keep_unblocked();
    }
}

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

static void leave_child_alone(void)
{
    is_on = false;
    pages_open_in_child(0);
    signals_give_back_in_child();
}

void host_access_start(void)
{
    if (!is_asked_for()) {
        return;
    }
    signals_keep_unblocked();
    weakest_recycling = has_background_allocator() ? ORDERED_FOR_REUSE : ORDERED_FOR_PINNED_REUSE;
    witness_prepare();
    pthread_atfork(NULL, NULL, leave_child_alone);
    is_on = own_thread_start(witness_serve);
}

void host_access_stop(void)
{
    if (is_on) {
        pages_stop();
    }
}

static bool overlaps(struct range pages, const void *start, size_t size)
{
    return range_overlaps(pages, (struct range){(uintptr_t)start, (uintptr_t)start + size});
}

/* The kernel kills a thread when it cannot write a signal's frame. */
static bool is_on_a_stack(struct range pages)
{
    pthread_attr_t attributes;
    void *start = NULL;
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &start, &size);
        pthread_attr_destroy(&attributes);
    }
    stack_t alternate = {0};
    sigaltstack(NULL, &alternate);
    return overlaps(pages, start, size) || overlaps(pages, alternate.ss_sp, alternate.ss_size);
}

void host_access_note_registration(uint64_t address, uint64_t size, unsigned flags)
{
    if (!is_asked_for()) {
        return;
    }
    struct range range = {address, address + size};
    bool is_exempt = flags & (CU_MEMHOSTREGISTER_READ_ONLY | CU_MEMHOSTREGISTER_IOMEMORY) ||
                     is_on_a_stack(pages_of(range));
    reducers_lock();
    intervals_find(&exempt, range, &found);
    for (size_t i = 0; memory_allocation_at(address) == NULL && i < found.count; i++) {
        intervals_remove(&exempt, found.items[i]);
        heap_free(found.items[i]);
    }
    if (is_exempt) {
        struct interval *node = HEAP_NEW(struct interval);
        node->range = range;
        intervals_insert(&exempt, node);
    }
    reducers_unlock();
}

static void watch(const struct op *op, const struct access *access, const struct buffer *allocation)
{
    /* A stream that waits for a word in memory may be waiting for this very access. */
    if (unseen_waits_before(&op->stream->clock) != 0 ||
        intervals_at(&exempt, access->view.base) != NULL ||
        !range_contains(allocation->node.range, view_range(&access->view))) {
        coverage_add(MISSED_HOST_TRANSFERS, 1);
        return;
    }
    signals_take(trap_handle);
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

bool host_access_is_on(void)
{
    return is_on;
}

/* Each pinned block is an allocation of its own, and an earlier tensor may have been larger. */
void host_access_note_birth(uint64_t address)
{
    reducers_lock();
    const struct buffer *block = memory_allocation_at(address);
    if (block != NULL && block->kind == MEMORY_PINNED) {
        pages_release_where(is_recycled_by, &block->node.range);
    }
    reducers_unlock();
}

void host_access_watch(const struct op *op)
{
    for (size_t i = 0; is_on && i < op->access_count; i++) {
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

void host_access_release_awaited(void)
{
    if (is_on) {
        pages_release_where(is_awaited, NULL);
        pages_note_recycling(may_be_recycled);
    }
}

void host_access_forget(struct range range)
{
    if (is_on) {
        pages_release_where(lies_in, &range);
    }
}

void host_access_end_context(void)
{
    if (is_on) {
        reducers_lock();
        host_access_forget(RANGE_OF_EVERYTHING);
        reducers_unlock();
    }
}

#include "interpose/allocations.h"

#include <string.h>

#include "interpose/handles.h"
#include "interpose/host/access.h"
#include "interpose/lifecycle.h"
#include "interpose/place.h"
#include "reducers/contents.h"
#include "reducers/order.h"
#include "reducers/scan/queue.h"

static void forget(struct range range)
{
    struct view view = view_of_bytes(range.start, range.end - range.start);
    memory_remove_allocations(range);
    order_forget(range);
    host_access_forget(range);
    contents_erase(&view);
}

static void add_allocation(struct call *call)
{
    if (call->result != NULL) {
        memcpy(&call->subject, call->result, sizeof(call->subject));
    }
    struct context *context =
        call->stream != NULL ? call->stream->context : context_for_handle(NULL);
    if (context == NULL || call->subject == 0 || call->amount == 0) {
        return;
    }
    struct range range = {call->subject, call->subject + call->amount};
    const struct site *site = site_here();
    reducers_lock();
    forget(range); /* a device reset frees memory without any call to free it */
    memory_add(range, call->variety, context, site);
    reducers_unlock();
}

void on_register(struct call *call, uint64_t address, uint64_t size, enum memory_kind kind)
{
    call->subject = address;
    call->amount = size;
    call->variety = kind;
    call->finish = add_allocation;
}

void on_register_host(struct call *call, uint64_t address, uint64_t size, unsigned flags)
{
    host_access_note_registration(address, size, flags);
    on_register(call, address, size, MEMORY_PINNED);
}

void on_allocate(struct call *call, const void *address, uint64_t size, enum memory_kind kind)
{
    on_register(call, 0, size, kind);
    call->result = address;
}

/* Until the call returns, the subject is where the pitch will be, and the amount counts rows. */
static void add_pitched_allocation(struct call *call)
{
    call->amount *= *(const size_t *)call->subject;
    add_allocation(call);
}

void on_allocate_pitched(struct call *call, const void *address, const size_t *pitch, uint64_t rows)
{
    on_allocate(call, address, rows, MEMORY_DEVICE);
    call->subject = (uintptr_t)pitch;
    call->finish = add_pitched_allocation;
}

void on_allocate_on_stream(struct call *call, const void *address, uint64_t size, void *stream)
{
    if (call_find_stream(call, stream)) {
        on_allocate(call, address, size, MEMORY_STREAM_ORDERED);
    }
}

void on_share(struct call *call, uint64_t address)
{
    (void)call;
    reducers_lock();
    struct buffer *allocation = memory_allocation_at(address);
    if (allocation != NULL) {
        allocation->is_shared = true;
    }
    reducers_unlock();
}

/*
 * Memory is forgotten before the call: afterwards another thread may already have been given it.
 * Drivers wait for the device before they free, though NVIDIA does not promise that.
 */
static void release(struct call *call, uint64_t address, bool may_wait_for_device)
{
    reducers_lock();
    const struct buffer *allocation = memory_allocation_at(address);
    bool is_known = allocation != NULL && allocation->node.range.start == address;
    if (is_known && may_wait_for_device && allocation->kind != MEMORY_STREAM_ORDERED) {
        note_work_of_context(allocation->context, &call->awaited);
        call->awaited_ordering = ORDERED_BY_LUCK;
    }
    if (is_known) {
        forget(allocation->node.range);
    }
    reducers_unlock();
    if (is_known && may_wait_for_device) {
        scan_queue_settle();
    }
}

void on_free(struct call *call, uint64_t address)
{
    release(call, address, true);
}

/* Given any other memory the call fails, and that memory must stay known. */
void on_free_host(struct call *call, uint64_t address)
{
    reducers_lock();
    const struct buffer *allocation = memory_allocation_at(address);
    bool is_pinned = allocation != NULL && allocation->kind == MEMORY_PINNED;
    reducers_unlock();
    if (is_pinned) {
        on_free(call, address);
    }
}

void on_free_on_stream(struct call *call, uint64_t address)
{
    release(call, address, false);
}

void on_unmap(struct call *call, uint64_t address, uint64_t size)
{
    (void)call;
    reducers_lock();
    forget((struct range){address, address + size});
    reducers_unlock();
    scan_queue_settle();
}

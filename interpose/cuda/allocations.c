#include "interpose/cuda/allocations.h"

#include <string.h>

#include "interpose/call/handles.h"
#include "interpose/call/issue.h"
#include "interpose/call/lifecycle.h"
#include "interpose/core/thread.h"
#include "interpose/graphs/capture.h"
#include "interpose/host/access.h"
#include "reducers/memory/aliases.h"
#include "reducers/order/order.h"
#include "reducers/scan/held.h"
#include "reducers/scan/queue.h"
#include "reducers/values/shadow_map.h"

/* Whether it is the job's duty to order a buffer's uses before its release. */
enum release {
    RELEASE_UNCHECKED,
    RELEASE_CHECKED
};

static void forget_buffers(struct range range, enum memory_kind kind)
{
    struct view view = view_of_bytes(range.start, range.end - range.start);
    memory_remove_allocations(range, kind);
    held_scans_drop_in(range);
    host_access_forget(range);
    contents_erase(&view);
}

static void forget(struct range range, enum memory_kind kind)
{
    forget_buffers(range, kind);
    order_forget(range);
}

static struct op_label label_here(const struct call *call)
{
    struct stamp stamp = issue_stamp_here();
    struct op_label label = {call->hook->name, stamp.place.site, stamp.place.scope,
                             .step = stamp.step};
    if (call->stream != NULL) {
        label.stream = call->stream->label;
    }
    return label;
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
    forget(range, call->variety); /* a device reset frees memory without any call to free it */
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

static void add_allocation_on_stream(struct call *call)
{
    add_allocation(call);
    if (call->subject == 0) {
        return;
    }
    struct op_label label = label_here(call);
    struct range range = {call->subject, call->subject + call->amount};
    call->thread->last_pool_allocation = range;
    reducers_lock();
    order_check_lifetime(ACT_ALLOCATE, range, label, call->stream);
    reducers_unlock();
}

void on_allocate_on_stream(struct call *call, const void *address, uint64_t size, void *stream)
{
    if (call_find_stream(call, stream)) {
        on_allocate(call, address, size, MEMORY_STREAM_ORDERED);
        call->finish = add_allocation_on_stream;
    }
}

/* Until the call returns, the result is the handle. */
static void add_mapping(struct call *call)
{
    uint64_t handle = (uintptr_t)call->result;
    call->result = NULL;
    add_allocation(call);
    reducers_lock();
    struct buffer *mapping = memory_allocation_at(call->subject);
    if (mapping != NULL) {
        aliases_note_mapping(mapping, handle);
    }
    reducers_unlock();
}

void on_map(struct call *call, uint64_t address, uint64_t size, uint64_t handle)
{
    on_register(call, address, size, MEMORY_MAPPED);
    call->result = (const void *)handle;
    call->finish = add_mapping;
}

void on_handle_release(struct call *call, uint64_t handle)
{
    (void)call;
    reducers_lock();
    aliases_forget_handle(handle);
    reducers_unlock();
}

void on_handle_export(struct call *call, uint64_t handle)
{
    (void)call;
    reducers_lock();
    aliases_note_export(handle);
    contents_distrust_all(NULL);
    reducers_unlock();
}

void on_share_range(struct call *call, uint64_t address, uint64_t size)
{
    (void)call;
    reducers_lock();
    for (struct buffer *allocation = memory_allocation_at(address); allocation != NULL;) {
        uint64_t end = allocation->node.range.end;
        memory_mark_shared(allocation);
        allocation = end - address < size ? memory_allocation_at(end) : NULL;
    }
    contents_distrust_all(NULL);
    reducers_unlock();
}

void on_share(struct call *call, uint64_t address)
{
    on_share_range(call, address, 1);
}

/*
 * Once a free has returned, another thread may already have been given the address. So allocations
 * are marked before the call, which also keeps scans off them, and only marked ones are forgotten.
 */
static struct buffer *marked_allocation_at(const struct call *call, uint64_t address)
{
    struct buffer *allocation = memory_allocation_at(address);
    return allocation != NULL && allocation->freeing_call == call ? allocation : NULL;
}

/* The allocations from the subject on, as far as the amount reaches. */
static void finish_release(struct call *call)
{
    bool is_checked = call->variety == RELEASE_CHECKED && call->status == 0;
    struct op_label label = is_checked ? label_here(call) : (struct op_label){0};
    if (call->status == 0) {
        graphs_note_free(call->subject, call->hook->name);
    }
    reducers_lock();
    struct buffer *allocation = marked_allocation_at(call, call->subject);
    while (allocation != NULL) {
        struct range range = allocation->node.range;
        allocation->freeing_call = NULL;
        if (is_checked) {
            order_check_lifetime(ACT_FREE, range, label, call->stream);
            forget_buffers(range, allocation->kind);
        } else if (call->status == 0) {
            forget(range, allocation->kind);
        }
        allocation =
            range.end - call->subject < call->amount ? marked_allocation_at(call, range.end) : NULL;
    }
    reducers_unlock();
}

/* Returns the first of the allocations that it has marked, or NULL. The lock must be held. */
static const struct buffer *plan_release(struct call *call, uint64_t address, uint64_t size)
{
    struct buffer *first = memory_allocation_at(address);
    if (first == NULL || first->node.range.start != address) {
        return NULL;
    }
    for (struct buffer *allocation = first; allocation != NULL;) {
        uint64_t end = allocation->node.range.end;
        allocation->freeing_call = call;
        held_scans_drop_in(allocation->node.range);
        host_access_forget(allocation->node.range); /* the driver must get its pages back open */
        allocation = end - address < size ? memory_allocation_at(end) : NULL;
    }
    call->subject = address;
    call->amount = size;
    call->finish = finish_release;
    call->finishes_on_failure = true;
    return first;
}

/* Drivers wait for the device first, though NVIDIA does not promise that; never for a pool's
 * memory. */
void on_free(struct call *call, uint64_t address)
{
    reducers_lock();
    const struct buffer *allocation = plan_release(call, address, 0);
    if (allocation != NULL && allocation->kind == MEMORY_STREAM_ORDERED) {
        call->variety = RELEASE_CHECKED;
    } else if (allocation != NULL) {
        note_work_of_context(context_root(allocation->context), &call->awaited);
        call->awaited_ordering = ORDERED_IN_PRACTICE;
    }
    reducers_unlock();
    if (allocation != NULL) {
        scan_queue_settle();
    }
}

void on_free_on_stream(struct call *call, uint64_t address, void *stream)
{
    call->variety = call_find_stream(call, stream) ? RELEASE_CHECKED : RELEASE_UNCHECKED;
    reducers_lock();
    plan_release(call, address, 0);
    reducers_unlock();
}

void on_unmap(struct call *call, uint64_t address, uint64_t size)
{
    reducers_lock();
    plan_release(call, address, size);
    reducers_unlock();
    scan_queue_settle();
}

void on_context_end(void)
{
    host_access_end_context();
    reducers_lock();
    held_scans_drop_in(RANGE_OF_EVERYTHING);
    reducers_unlock();
}

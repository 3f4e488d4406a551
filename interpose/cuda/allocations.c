#include "interpose/cuda/allocations.h"

#include <string.h>

#include "interpose/call/issue.h"
#include "interpose/core/thread.h"
#include "interpose/host/access.h"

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

static struct range range_at(const void *address, uint64_t size)
{
    uint64_t start = 0;
    if (address != NULL) {
        memcpy(&start, address, sizeof(start));
    }
    return (struct range){start, start + size};
}

static void add_allocation(struct allocation made)
{
    made.context = made.stream != NULL ? made.stream->context : context_for_handle(NULL);
    if (made.context != NULL && made.range.start != 0 && made.range.end != made.range.start) {
        made.site = site_here();
        emit(&(struct event){EVENT_ALLOCATION, .allocation = made});
    }
}

void on_allocate(struct call *call, const void *address, uint64_t size, enum memory_kind kind)
{
    if (call_has_succeeded(call)) {
        add_allocation((struct allocation){range_at(address, size), .kind = kind});
    }
}

void on_allocate_pitched(struct call *call, const void *address, const size_t *pitch, uint64_t rows)
{
    if (call_has_succeeded(call)) {
        on_allocate(call, address, rows * *pitch, MEMORY_DEVICE);
    }
}

void on_allocate_on_stream(struct call *call, const void *address, uint64_t size, void *stream)
{
    if (call_has_succeeded(call) && call_find_stream(call, stream) && size != 0) {
        struct op_label label = label_here(call);
        struct range range = range_at(address, size);
        call->thread->last_pool_allocation = range;
        add_allocation((struct allocation){range, MEMORY_STREAM_ORDERED, .stream = call->stream,
                                           .label = &label});
    }
}

void on_register_host(struct call *call, uint64_t address, uint64_t size, unsigned flags)
{
    struct range range = {address, address + size};
    if (call_has_succeeded(call)) {
        add_allocation((struct allocation){
            range, MEMORY_PINNED, .cannot_be_protected = host_access_must_spare(range, flags)});
    }
}

void on_map(struct call *call, uint64_t address, uint64_t size, uint64_t handle)
{
    if (call_has_succeeded(call)) {
        add_allocation(
            (struct allocation){{address, address + size}, MEMORY_MAPPED, .backing = handle});
    }
}

void on_memory_use(enum use use, uint64_t address, uint64_t size)
{
    emit(&(struct event){EVENT_MEMORY_USE, .memory_use = {use, address, .size = size}});
}

static void finish_release(struct call *call)
{
    struct release *release = &call->event.release;
    struct op_label label;
    if (call->status == 0 && release->wants_label) {
        label = label_here(call);
        release->label = &label;
    }
    if (call->status == 0 && release->wants_site) {
        release->site = site_here();
    }
    call_emit_outcome(call);
    release->label = NULL;
}

static void begin_release(struct call *call, struct release release)
{
    release.name = call->hook->name;
    call->event = (struct event){EVENT_RELEASE, .release = release};
    call_announce(call);
    call->finish = finish_release;
}

void on_free(struct call *call, uint64_t address)
{
    begin_release(call, (struct release){RELEASE_FREE, .address = address});
}

void on_free_on_stream(struct call *call, uint64_t address, void *stream)
{
    call_find_stream(call, stream);
    begin_release(call, (struct release){RELEASE_IN_STREAM_ORDER, address, .stream = call->stream});
}

void on_unmap(struct call *call, uint64_t address, uint64_t size)
{
    begin_release(call, (struct release){RELEASE_UNMAP, address, .size = size});
}

#include "interpose/torch/query_source.h"

#include <stdatomic.h>

#include "common/loader/loaded.h"
#include "common/loader/unwinder.h"
#include "common/model/site.h"
#include "interpose/callsite/python_frames.h"
#include "interpose/core/emit.h"
#include "interpose/core/thread.h"

struct library {
    atomic_uint_fast64_t start;
    atomic_uint_fast64_t end; /* 0 until it is known */
};

READ_MOSTLY static struct library device_allocator;
static struct library pinned_allocator;

SLOW_PATH static void locate(struct library *library, uintptr_t address_in_it)
{
    struct loaded_object object;
    if (library->end == 0 && loaded_object_at(address_in_it, &object)) {
        library->start = object.range.start;
        library->end = object.range.end;
    }
}

static bool is_called_from(const struct library *library)
{
    uintptr_t caller = 0;
    return library->end != 0 && unwinder_backtrace(&caller, 1) > 0 && caller >= library->start &&
           caller < library->end;
}

void query_source_locate_allocator(uintptr_t address_in_it)
{
    if (device_allocator.end == 0) {
        locate(&device_allocator, address_in_it);
    }
}

static struct python_frame innermost_frame(void)
{
    struct python_frame frame = {0};
    python_backtrace(&frame, 1);
    return frame;
}

/* An object's table of virtual functions lies in the library that has their code. */
void query_source_note_pinned_request(const void *allocator)
{
    locate(&pinned_allocator, *(const uintptr_t *)allocator);
    this_thread()->pinned_request = (struct pinned_request){true, innermost_frame()};
}

/* Each allocation polls first. The same library polls for Work.is_completed, from another line. */
static bool is_allocating_pinned_memory(void)
{
    const struct pinned_request *request = &this_thread()->pinned_request;
    if (!request->is_open) {
        return false;
    }
    struct python_frame now = innermost_frame();
    return now.identity == request->asker.identity &&
           now.byte_offset == request->asker.byte_offset && is_called_from(&pinned_allocator);
}

/* 0 on a thread without Python. Sites will not do: stacks share them once there are too many. */
static uint64_t python_stack_here(void)
{
    const void *innermost = python_innermost_frame();
    return innermost != NULL ? python_stack_identity(python_stack_from(innermost)) : 0;
}

static void lend_untied(struct recent_events *recent)
{
    for (size_t i = 0; i < recent->count; i++) {
        emit(&(struct event){EVENT_SYNC,
                             .sync = {SYNC_LEND_UNTIED, .cuda_event = recent->events[i]}});
    }
    recent->count = 0;
}

void query_source_note_record(uint64_t event)
{
    this_thread()->pinned_request.is_open = false;
    if (!is_called_from(&device_allocator)) {
        return;
    }
    struct recent_events *recent = &this_thread()->recent_events;
    uint64_t stack = python_stack_here();
    if (stack != recent->stack) {
        *recent = (struct recent_events){.stack = stack};
    } else if (recent->count == MAX_ALLOCATOR_EVENTS) {
        lend_untied(recent);
    }
    recent->events[recent->count++] = event;
}

/*
 * Freeing a block that record_stream has marked records an event on each of those streams, just
 * before the free is reported. The same library records torch.Event too, but from another line.
 */
void query_source_note_block_free(uint64_t address)
{
    struct recent_events *recent = &this_thread()->recent_events;
    if (recent->count > 0 && recent->stack == python_stack_here()) {
        for (size_t i = 0; i < recent->count; i++) {
            emit(&(struct event){EVENT_SYNC,
                                 .sync = {SYNC_LEND_TO_ALLOCATOR, .cuda_event = recent->events[i],
                                          .block = address}});
        }
    }
    recent->count = 0;
}

/*
 * While a capture or a private pool is open, the allocator puts a freed block's events off. A later
 * allocation records them and polls at once, with no free in between.
 */
static void note_deferred_events(void)
{
    struct recent_events *recent = &this_thread()->recent_events;
    if (recent->count > 0 && is_called_from(&device_allocator)) {
        if (recent->stack == python_stack_here()) {
            lend_untied(recent);
        }
        recent->count = 0;
    }
}

enum waiter query_source(void)
{
    note_deferred_events();
    if (is_allocating_pinned_memory()) {
        return WAITER_IS_PINNED_ALLOCATOR;
    }
    /* A native thread that issues no work can only be keeping watch. */
    bool is_idle = !this_thread()->has_issued_work && python_runs_elsewhere();
    return is_idle ? WAITER_MAY_BE_WATCHDOG : WAITER_QUERIES;
}

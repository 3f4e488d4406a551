#include "interpose/torch/housekeeping.h"

#include <stdatomic.h>

#include "common/loaded.h"
#include "common/unwinder.h"
#include "interpose/lifecycle.h"
#include "interpose/place.h"
#include "interpose/python_frames.h"
#include "interpose/thread.h"
#include "reducers/streams.h"

static atomic_uint_fast64_t allocator_start;
static atomic_uint_fast64_t allocator_end;

void housekeeping_locate_allocator(uintptr_t address_in_it)
{
    struct loaded_object library;
    if (allocator_end == 0 && loaded_object_at(address_in_it, &library)) {
        allocator_start = library.range.start;
        allocator_end = library.range.end;
    }
}

/* NULL on a thread without Python. */
static const struct site *python_site(void)
{
    struct python_frame innermost;
    return python_backtrace(&innermost, 1) > 0 ? site_here() : NULL;
}

void housekeeping_note_record(uint64_t event)
{
    uintptr_t caller = 0;
    if (allocator_end == 0 || unwinder_backtrace(&caller, 1) == 0 || caller < allocator_start ||
        caller >= allocator_end) {
        return;
    }
    struct recent_events *recent = &this_thread()->recent_events;
    const struct site *site = python_site();
    if (site != recent->site || recent->count == MAX_ALLOCATOR_EVENTS) {
        *recent = (struct recent_events){.site = site};
    }
    recent->events[recent->count++] = event;
}

/*
 * Freeing a block that record_stream has marked records an event on each of those streams, just
 * before the free is reported. The same library records torch.Event too, but from another line.
 */
void housekeeping_note_block_free(void)
{
    struct recent_events *recent = &this_thread()->recent_events;
    if (recent->count > 0 && recent->site == python_site()) {
        reducers_lock();
        for (size_t i = 0; i < recent->count; i++) {
            event_mark_for_reuse(recent->events[i]);
        }
        reducers_unlock();
    }
    recent->count = 0;
}

enum ordering housekeeping_worth_of_query(uint64_t event)
{
    if (allocator_end == 0) {
        return ORDERED_BY_LUCK;
    }
    reducers_lock();
    bool is_allocators = event_is_for_reuse(event);
    reducers_unlock();
    /* A native thread that issues no work can only be keeping watch. */
    bool is_watchdogs = python_runs_elsewhere() && !this_thread()->has_issued_work;
    return is_allocators || is_watchdogs ? ORDERED_FOR_REUSE : ORDERED_BY_LUCK;
}

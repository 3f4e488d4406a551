/*
 * Tells PyTorch's own polling of events from the job's. The caching allocators and NCCL's watchdog
 * poll in order to reuse memory, and the job never learns the answers. On a GPU that keeps up with
 * the host those queries all succeed, and would make every race look ordered.
 */
#ifndef GUARD_QUERY_SOURCE_H
#define GUARD_QUERY_SOURCE_H

#include "common/model/event.h"
#include "interpose/callsite/python_frames.h"

enum {
    MAX_ALLOCATOR_EVENTS = 16
};

/* Events that the allocator's library has just recorded on this thread. */
struct recent_events {
    uint64_t stack; /* the identity of the Python stack that recorded them */
    size_t count;
    uint64_t events[MAX_ALLOCATOR_EVENTS];
};

/* The thread has asked for the pinned-memory allocator, and recorded no event since. */
struct pinned_request {
    bool is_open;
    struct python_frame asker; /* zeroed without Python */
};

void query_source_locate_allocator(uintptr_t address_in_it);
void query_source_note_pinned_request(const void *allocator);
void query_source_note_record(uint64_t event);
void query_source_note_block_free(uint64_t address);

/* Who is behind this thread's query of a CUDA event. */
enum waiter query_source(void);

#endif

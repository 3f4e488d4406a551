/* Events, and the work that each of them stands for. */
#ifndef GUARD_CUDA_EVENTS_H
#define GUARD_CUDA_EVENTS_H

#include "reducers/order/streams.h"

/* Findings tell of the waits that the job made, not of those inside a library. */
enum wait_owner {
    WAIT_OF_JOB,
    WAIT_OF_LIBRARY
};

/* An event is known by any key that is unique while it lives. */
void event_record(uint64_t event, struct stream *stream);
void event_record_context(uint64_t event, const struct context *context);
void event_wait(uint64_t event, struct stream *stream, enum wait_owner owner);
void event_wait_in_context(uint64_t event, const struct context *context);
void event_destroy(uint64_t event);

/*
 * An event that a graph records is unseen until its next ordinary record, and again
 * after each launch of a graph. One that is imported from another process is always unseen.
 */
void event_mark_unseen(uint64_t event);
void event_mark_imported(uint64_t event);
void events_note_graph_launch(void);
bool event_is_unseen(uint64_t event);

/* Until it is recorded again, the event serves an allocator and is unknown to the job. */
void event_mark_for_reuse(uint64_t event);
bool event_is_for_reuse(uint64_t event);

/* The allocator may hold back any block for it, until its next record. */
void event_mark_untied(uint64_t event);
bool event_is_untied(uint64_t event);

/* As note_work_of_stream. */
void note_work_of_event(uint64_t event, struct clock *work);

#endif

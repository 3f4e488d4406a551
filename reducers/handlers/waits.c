/* What orders work: records, and the waits of streams and of the host. */
#include "reducers/handlers/handlers.h"
#include "reducers/memory/memory.h"
#include "reducers/order/cuda_events.h"
#include "reducers/order/flags.h"
#include "reducers/order/host_race.h"
#include "reducers/order/host_transfers.h"
#include "reducers/order/order.h"
#include "reducers/order/queries.h"
#include "reducers/scan/queue.h"

static void lend_to_allocator(const struct sync *sync)
{
    static struct clock work;
    event_mark_for_reuse(sync->cuda_event);
    const struct buffer *block = memory_block_at(sync->block);
    if (block != NULL) {
        clock_clear(&work);
        note_work_of_event(sync->cuda_event, &work);
        order_note_block_kept(block->node.range, block->serial, &work);
    }
}

void handle_sync(struct event *event)
{
    const struct sync *sync = &event->sync;
    switch (sync->action) {
    case SYNC_RECORD:
        if (sync->stream != NULL) {
            event_record(sync->cuda_event, sync->stream);
        } else {
            event_record_context(sync->cuda_event, sync->context);
        }
        break;
    case SYNC_RECORD_UNSEEN:
        event_mark_unseen(sync->cuda_event);
        break;
    case SYNC_WAIT:
        if (sync->stream != NULL) {
            event_wait(sync->cuda_event, sync->stream,
                       event->is_nested ? WAIT_OF_LIBRARY : WAIT_OF_JOB);
        } else {
            event_wait_in_context(sync->cuda_event, sync->context);
        }
        break;
    case SYNC_WAIT_FOR_UNSEEN:
        stream_wait_for_unseen(sync->stream);
        break;
    case SYNC_ACT:
        stream_advance(sync->stream);
        break;
    case SYNC_WRITE_WORD:
        stream_advance(sync->stream);
        flags_note_word_written(sync->stream);
        break;
    case SYNC_IMPORT:
        event_mark_imported(sync->cuda_event);
        break;
    case SYNC_LEND_TO_ALLOCATOR:
        lend_to_allocator(sync);
        break;
    case SYNC_LEND_UNTIED:
        event_mark_untied(sync->cuda_event);
        break;
    case SYNC_DESTROY:
        event_destroy(sync->cuda_event);
        break;
    }
}

/* What it proves if the wait succeeds. The job never learns the answers to a framework's polling.
 */
static enum ordering worth_of(const struct host_wait *wait)
{
    switch (wait->waiter) {
    case WAITER_SYNCHRONISES:
        return ORDERED;
    case WAITER_IS_WOKEN:
        return ORDERED_IN_PRACTICE;
    case WAITER_IS_PINNED_ALLOCATOR:
        return ORDERED_FOR_PINNED_REUSE;
    case WAITER_IS_LIBRARY:
        return ORDERED_FOR_REUSE;
    default:
        break;
    }
    bool is_watchdogs = wait->waiter == WAITER_MAY_BE_WATCHDOG && memory_has_had_blocks();
    bool is_allocators = wait->is_for_cuda_event && event_is_for_reuse(wait->cuda_event);
    return is_allocators || is_watchdogs ? ORDERED_FOR_REUSE : ORDERED_BY_LUCK;
}

static void note_awaited(const struct host_wait *wait, struct awaited *awaited)
{
    if (wait->is_for_cuda_event) {
        note_work_of_event(wait->cuda_event, &awaited->work);
        awaited->is_guess = awaited->is_guess || event_is_unseen(wait->cuda_event);
    } else if (wait->stream != NULL) {
        note_work_of_stream(wait->stream, &awaited->work);
    } else {
        note_work_of_context(wait->context, &awaited->work);
    }
    awaited->ordering = worth_of(wait);
    if (wait->is_for_cuda_event && awaited->asker == ASKER_NONE &&
        event_is_untied(wait->cuda_event)) {
        awaited->asker = ASKER_ALLOCATOR;
    } else if (awaited->ordering == ORDERED_BY_LUCK && awaited->asker == ASKER_NONE) {
        awaited->asker = queries_note_question();
    } else if (wait->waiter == WAITER_MAY_BE_WATCHDOG && awaited->asker == ASKER_NONE) {
        awaited->asker = ASKER_WATCHDOG;
    }
    if (wait->site != NULL) {
        host_transfers_note_wait(wait->stream, wait->site);
    }
}

void handle_host_wait(struct event *event)
{
    struct awaited *awaited = event->awaited;
    if (event->when == BEFORE_CALL) {
        note_awaited(&event->host_wait, awaited);
        return;
    }
    if (awaited->is_guess) {
        order_count_as_dropped(&awaited->work); /* the wait may hide races with it */
    }
    host_pass(&awaited->work, awaited->ordering);
    if (awaited->asker != ASKER_NONE) {
        queries_note_answer(awaited->asker, &awaited->work);
    }
    host_transfers_release_awaited();
    /* The job may act on what it waited for at once, even by exiting without clean-up. */
    scan_queue_drain();
}

void handle_host_access(struct event *event)
{
    host_race_report(&event->host_access);
}

#include "interpose/call/scans.h"

#include "common/containers/table.h"
#include "interpose/call/lifecycle.h"
#include "interpose/core/thread.h"
#include "reducers/scan/held.h"
#include "reducers/scan/queue.h"

/* Held from the taking of scans for the guard's own stream until they have ended. */
static struct lock catch_up_lock;

static void launch_and_unlock(struct stream *stream, struct scan_list *requests)
{
    struct scan *scans = requests->count > 0 ? scan_queue_add(stream, requests) : NULL;
    reducers_unlock();
    if (scans != NULL) {
        scan_queue_launch(scans, stream);
    }
}

void scans_ahead_of(const struct op *op, bool with_inputs)
{
    with_inputs = with_inputs && op->may_scan_before;
    if (!with_inputs && !scans_are_held()) {
        return;
    }
    struct scan_list *requests = &this_thread()->scans;
    reducers_lock();
    if (with_inputs) {
        values_prepare(op, requests);
    }
    if (requests->count > 0 && !op_holds_up_kernels(op)) {
        stream_advance(op->stream); /* the inputs are ready only after the stream's latest waits */
        held_scans_add(op->stream, requests);
    }
    held_scans_settle_before(op, requests);
    launch_and_unlock(op->stream, requests);
}

void scans_behind_and_unlock(const struct op *op, bool with_inputs)
{
    struct scan_list *requests = &this_thread()->scans;
    if (with_inputs) {
        values_prepare(op, requests);
    }
    values_commit(op, requests);
    if (streams_share_one_queue()) {
        held_scans_add(op->stream, requests);
    }
    launch_and_unlock(op->stream, requests);
}

void scans_behind(const struct op *op)
{
    reducers_lock();
    scans_behind_and_unlock(op, false);
}

void scans_hold_behind(const struct op *op)
{
    struct scan_list *requests = &this_thread()->scans;
    reducers_lock();
    values_commit(op, requests);
    held_scans_add(op->stream, requests);
    reducers_unlock();
}

/* With the lock. Of the legacy kind, because that uses up no number in the reports. */
static struct stream *own_stream_in(struct context *context, void *handle)
{
    static struct table streams;
    struct stream *stream = table_get(&streams, (uintptr_t)context);
    if (stream == NULL) {
        stream = stream_create(context, STREAM_LEGACY, handle);
        table_put(&streams, (uintptr_t)context, stream);
    }
    return stream;
}

/* Returns whether there were any. */
static bool run_unhindered_scans(void)
{
    struct scan_list *requests = &this_thread()->scans;
    reducers_lock();
    struct context *context = held_scans_take_unhindered(requests);
    reducers_unlock();
    if (context == NULL) {
        return false;
    }
    struct scanner *scanner = context->scanner;
    void *handle = scanner != NULL ? scanner_own_stream(scanner) : NULL;
    reducers_lock();
    launch_and_unlock(own_stream_in(context, handle), requests);
    if (handle != NULL && !scanner_wait_for_own_stream(scanner)) {
        reducers_lock();
        scan_queue_abandon(context);
        reducers_unlock();
    }
    return true;
}

/*
 * The job may exit, or free the buffers, as soon as its wait returns. So the wait takes in these
 * scans, as it would have had they been launched behind their ops. They wait for no other work.
 */
void scans_catch_up(void)
{
    lock_take_within(&catch_up_lock, LOCK_FOR_EVER);
    while (scans_are_held() && run_unhindered_scans()) {
    }
    lock_release(&catch_up_lock);
}

void scans_await_catch_up(void)
{
    if (catch_up_lock.is_held && lock_take_within(&catch_up_lock, OWN_STREAM_MILLISECONDS)) {
        lock_release(&catch_up_lock);
    }
}

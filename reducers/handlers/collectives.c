/* NCCL's groups of collectives, and the lives of its communicators. */
#include "common/results/vitals.h"
#include "reducers/collectives/collective_calls.h"
#include "reducers/handlers/handlers.h"
#include "reducers/order/cuda_events.h"
#include "reducers/order/pairs.h"
#include "reducers/order/round_trips.h"
#include "reducers/scan/queue.h"
#include "reducers/scan/scans.h"

/* Work that NCCL's own thread has yet to put on its stream. */
struct deferred {
    struct deferred *next;
    struct collective collective;
    uint64_t deferral;
};

static struct deferred *deferred_work;
static struct op op;

static void defer(const struct collective *collective, uint64_t deferral)
{
    struct deferred **end = &deferred_work;
    while (*end != NULL) {
        end = &(*end)->next;
    }
    *end = HEAP_NEW(struct deferred);
    **end = (struct deferred){NULL, *collective, deferral};
}

/* A poller launches no scan: a watchdog must get through to abort, even when the queue is full. */
static void settle_deferred(const void *communicator, uint64_t last_deferral, bool is_issued)
{
    for (struct deferred **place = &deferred_work; *place != NULL;) {
        struct deferred *deferred = *place;
        if (deferred->collective.communicator != communicator ||
            deferred->deferral > last_deferral) {
            place = &deferred->next;
            continue;
        }
        if (is_issued) {
            scans_hold_behind(op_of_collective(&op, &deferred->collective));
        } else {
            coverage_add(MISSED_SCANS, 1);
            round_give_up(deferred->collective.stamp.index);
        }
        *place = deferred->next;
        heap_free(deferred);
    }
}

static void prepare(const struct collectives *group)
{
    for (size_t i = 0; i < group->count; i++) {
        /* A job that never polled may since have reused the buffers. */
        settle_deferred(group->members[i].communicator, UINT64_MAX, false);
    }
    for (size_t i = 0; i < group->count; i++) {
        const struct collective *member = &group->members[i];
        vitals_note_op(op_of_collective(&op, member));
        round_open((uintptr_t)member->communicator, &member->call, &op,
                   group->members[0].stamp.index);
        scans_ahead_of(&op, true);
    }
}

/* A communicator acts as a CUDA event that each of its operations waits for and then records. */
static void pass_through_communicator(const struct collective *collective)
{
    event_wait((uintptr_t)collective->communicator, collective->stream, WAIT_OF_LIBRARY);
    event_record((uintptr_t)collective->communicator, collective->stream);
}

/* NCCL runs a communicator's operations in turn, and joins a group's streams before and after. */
static void commit(const struct collectives *group)
{
    for (size_t i = 0; i < group->count; i++) {
        pass_through_communicator(&group->members[i]);
    }
    for (size_t i = 0; i < group->count; i++) {
        struct collective *member = &group->members[i];
        member->stream->last_kernel = NULL;
        pass_through_communicator(member);
        member->race = work_check_order(op_of_collective(&op, member));
        pass_through_communicator(member);
    }
    for (size_t i = 0; i < group->count; i++) {
        pass_through_communicator(&group->members[i]);
        pairs_note_collective(group->members[i].stamp.place.site);
        round_trips_note(&group->members[i]);
    }
    coverage_add(SEEN_COLLECTIVES, (int64_t)group->count);
    for (size_t i = 0; i < group->count; i++) {
        struct collective *member = &group->members[i];
        if (group->deferral != 0) {
            defer(member, group->deferral);
        } else {
            scans_behind(op_of_collective(&op, member), false);
        }
    }
}

static void note_failure(const struct collectives *group)
{
    for (size_t i = group->count; i-- > 0;) {
        if (group->is_refused) {
            round_withdraw(group->members[i].stamp.index);
        } else {
            rounds_abandon((uintptr_t)group->members[i].communicator, true);
        }
    }
}

void handle_collectives(struct event *event)
{
    if (event->when == BEFORE_CALL) {
        prepare(&event->collectives);
    } else if (event->when == AFTER_SUCCESS) {
        commit(&event->collectives);
    } else {
        note_failure(&event->collectives);
    }
}

static void update_list(const struct communicator_news *news)
{
    uintptr_t handle = (uintptr_t)news->handle;
    communicators_lock();
    if (news->action == COMMUNICATOR_ENDED) {
        communicator_end(handle);
    } else if (news->action == COMMUNICATOR_MADE || communicator_for(handle) == NULL) {
        communicator_add(handle, news->id);
    }
    if (news->action == COMMUNICATOR_RANKED) {
        struct communicator *communicator = communicator_for(handle);
        communicator->rank = news->rank;
        communicator->size = news->size;
        communicator_note_news(communicator);
    }
    communicators_unlock();
}

void handle_communicator(struct event *event)
{
    const struct communicator_news *news = &event->communicator;
    switch (news->action) {
    case COMMUNICATOR_MADE:
    case COMMUNICATOR_RANKED:
        update_list(news);
        break;
    case COMMUNICATOR_READY:
        settle_deferred(news->handle, news->deferral, true);
        break;
    case COMMUNICATOR_FAILED:
        rounds_abandon((uintptr_t)news->handle, true);
        settle_deferred(news->handle, news->deferral, false);
        break;
    case COMMUNICATOR_REVOKED:
        scan_queue_drain(); /* what had landed by now was not cut short */
        rounds_abandon((uintptr_t)news->handle, false);
        break;
    case COMMUNICATOR_ENDED:
        settle_deferred(news->handle, UINT64_MAX, false);
        event_destroy((uintptr_t)news->handle);
        update_list(news);
        break;
    }
}

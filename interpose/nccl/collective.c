#include "interpose/nccl/collective.h"

#include <pthread.h>
#include <stdatomic.h>

#include "common/base/heap.h"
#include "interpose/call/issue.h"
#include "interpose/call/scans.h"
#include "interpose/core/thread.h"
#include "reducers/collectives/collective_calls.h"

/* Work that NCCL's own thread has yet to put on its stream. */
struct deferred {
    struct deferred *next;
    struct collective collective;
    uint64_t serial;
};

/*
 * No poller goes on before the scans of settled work are planned. None is launched with this lock,
 * or by a poller at all: a watchdog must get through to abort, even when the launch queue is full.
 */
static pthread_mutex_t deferred_lock = PTHREAD_MUTEX_INITIALIZER;
static struct deferred *deferred_work;
static atomic_uint_fast64_t last_deferred_serial;

struct op *collective_op(const struct collective *collective)
{
    struct op *op = &this_thread()->op;
    op_reset(op);
    op->name = collective->name;
    issue_stamp(op, collective->stamp);
    op->stream = collective->stream;
    op->effect = collective->effect;
    op->race = collective->race;
    op->reads_into = SINK_COLLECTIVE;
    op->runs_kernels = true;
    op->may_scan_before = true;
    op->may_scan_after = true;
    op_add_exact(op, collective->sent, collective->dtype, READS);
    op_add_exact(op, collective->received, collective->dtype, WRITES);
    return op;
}

void collective_defer(const struct collective *collective)
{
    struct deferred *deferred = HEAP_NEW(struct deferred);
    deferred->collective = *collective;
    deferred->serial = atomic_fetch_add(&last_deferred_serial, 1) + 1;
    pthread_mutex_lock(&deferred_lock);
    struct deferred **end = &deferred_work;
    while (*end != NULL) {
        end = &(*end)->next;
    }
    *end = deferred;
    pthread_mutex_unlock(&deferred_lock);
}

void deferred_settle(const void *communicator, uint64_t last_serial, bool is_issued)
{
    pthread_mutex_lock(&deferred_lock);
    for (struct deferred **place = &deferred_work; *place != NULL;) {
        struct deferred *deferred = *place;
        if (deferred->collective.communicator != communicator || deferred->serial > last_serial) {
            place = &deferred->next;
            continue;
        }
        if (is_issued) {
            scans_hold_behind(collective_op(&deferred->collective));
        } else {
            coverage_add(MISSED_SCANS, 1);
            round_give_up(deferred->collective.stamp.index);
        }
        *place = deferred->next;
        heap_free(deferred);
    }
    pthread_mutex_unlock(&deferred_lock);
}

uint64_t deferred_last_serial(void)
{
    return atomic_load(&last_deferred_serial);
}

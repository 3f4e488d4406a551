#include "reducers/collectives/communicators.h"

#include <pthread.h>
#include <stdatomic.h>

#include "common/base/deadline.h"
#include "common/base/heap.h"
#include "common/containers/table.h"
#include "common/results/coverage.h"
#include "reducers/collectives/collective_calls.h"

enum {
    LOCK_WAIT_MILLISECONDS = 500,
    ENDED_BYTES_LIMIT = 16 << 20
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table by_handle;
static struct communicator *first;
static uint32_t last_number;
static uint32_t last_walked_number;
static size_t ended_bytes;
static _Atomic uint64_t version;

void communicators_lock(void)
{
    pthread_mutex_lock(&lock);
}

void communicators_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

bool communicators_try_lock(void)
{
    struct timespec deadline = deadline_in(LOCK_WAIT_MILLISECONDS);
    return pthread_mutex_timedlock(&lock, &deadline) == 0;
}

struct communicator *communicator_add(uintptr_t handle, uint64_t id)
{
    communicator_end(handle);
    struct communicator *communicator = HEAP_NEW(struct communicator);
    communicator->number = ++last_number;
    communicator->id = id;
    communicator->device = -1;
    communicator->next = first;
    first = communicator;
    table_put(&by_handle, handle, communicator);
    return communicator;
}

struct communicator *communicator_for(uintptr_t handle)
{
    return table_get(&by_handle, handle);
}

static size_t size_of(const struct communicator *communicator)
{
    size_t size = sizeof(*communicator);
    for (enum lane_kind kind = 0; kind < LANE_COUNT; kind++) {
        size += communicator->lanes[kind].capacity * sizeof(struct round);
    }
    size_t peer_count = communicator->peers != NULL ? (size_t)communicator->size : 0;
    return size + peer_count * sizeof(struct peer_counts);
}

void communicator_end(uintptr_t handle)
{
    struct communicator *communicator = table_remove(&by_handle, handle);
    if (communicator == NULL) {
        return;
    }
    communicator->has_ended = true;
    communicator_note_news(communicator);
    ended_bytes += size_of(communicator);
    if (ended_bytes > ENDED_BYTES_LIMIT && communicator->number > last_walked_number &&
        !communicator->has_failed) {
        coverage_add(MISSED_RECORDS, 1);
        rounds_forget(communicator);
        communicator_free(communicator);
    }
}

struct communicator *communicators_first(void)
{
    last_walked_number = last_number;
    return first;
}

void communicator_free(struct communicator *communicator)
{
    struct communicator **place = &first;
    while (*place != communicator) {
        place = &(*place)->next;
    }
    *place = communicator->next;
    ended_bytes -= size_of(communicator);
    for (enum lane_kind kind = 0; kind < LANE_COUNT; kind++) {
        heap_free(communicator->lanes[kind].rounds);
    }
    heap_free(communicator->peers);
    heap_free(communicator);
}

void communicator_note_news(struct communicator *communicator)
{
    communicator->has_news = true;
    communicator->has_backlog = true;
    atomic_store_explicit(&version, communicators_version() + 1, memory_order_relaxed);
}

uint64_t communicators_version(void)
{
    return atomic_load_explicit(&version, memory_order_relaxed);
}

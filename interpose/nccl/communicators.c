#include "interpose/nccl/communicators.h"

#include <sys/uio.h>
#include <unistd.h>

#include "common/base/heap.h"
#include "common/containers/table.h"
#include "common/system/system.h"
#include "interpose/core/thread.h"
#include "reducers/collectives/collective_calls.h"
#include "report/process.h"

enum derivation {
    BY_SPLIT = 1,
    BY_SHRINK,
    BY_GROWTH
};

/* A communicator whose handle NCCL has yet to store. */
struct unborn {
    struct unborn *next;
    const ncclComm_t *result;
    ncclComm_t parent; /* or NULL */
    uint64_t thread_serial;
    uint64_t id;
    int rank;
    int size; /* 0: NCCL has to be asked */
};

/* The communicators' lock covers these. */
static struct unborn *unborn_list;
static struct table uses_of_ids;

/* NCCL_COMM_ID makes every unique id the same, and a shrink can be repeated. */
static uint64_t unused_id_from(uint64_t seed, int rank)
{
    uint64_t key = hash_mix(seed, (uint64_t)rank);
    uintptr_t uses = (uintptr_t)table_get(&uses_of_ids, key) + 1;
    table_put(&uses_of_ids, key, (void *)uses);
    return hash_mix(seed, uses);
}

/* A job that never asked how the call ended may have freed the place since. */
static ncclComm_t handle_in(const ncclComm_t *result)
{
    ncclComm_t handle = NULL;
    struct iovec copy = {(void *)&handle, sizeof(void *)};
    struct iovec original = {(void *)result, sizeof(void *)};
    return process_vm_readv(getpid(), &copy, 1, &original, 1, 0) == sizeof(void *) ? handle : NULL;
}

static void learn_ranks(ncclComm_t handle, int rank, int size)
{
    communicators_lock();
    struct communicator *communicator = communicator_for((uintptr_t)handle);
    if (communicator == NULL) {
        communicator = communicator_add((uintptr_t)handle, 0);
    }
    communicator->rank = rank;
    communicator->size = size;
    communicator_note_news(communicator);
    communicators_unlock();
    process_note_communicator(rank, size);
}

static bool ask_ranks(const struct call *call, ncclComm_t handle, int *rank, int *size)
{
    __typeof__(ncclCommUserRank) *get_rank = SIBLING(call, ncclCommUserRank);
    __typeof__(ncclCommCount) *get_count = SIBLING(call, ncclCommCount);
    bool is_known = get_rank != NULL && get_count != NULL &&
                    get_rank(handle, rank) == ncclSuccess && get_count(handle, size) == ncclSuccess;
    if (is_known) {
        learn_ranks(handle, *rank, *size);
    }
    return is_known;
}

/* Given a call, the communicator is ready: asking one that is not would be an error of the job's.
 */
static void deliver(struct unborn *unborn, ncclComm_t handle, const struct call *call)
{
    if (handle != NULL) {
        communicators_lock();
        communicator_add((uintptr_t)handle, unborn->id);
        communicators_unlock();
    }
    if (handle != NULL && unborn->size > 0) {
        learn_ranks(handle, unborn->rank, unborn->size);
    } else if (handle != NULL && call != NULL) {
        ask_ranks(call, handle, &unborn->rank, &unborn->size);
    }
    heap_free(unborn);
}

static struct unborn *take_unborn(bool (*matches)(const struct unborn *, const void *),
                                  const void *subject)
{
    communicators_lock();
    struct unborn **place = &unborn_list;
    while (*place != NULL && !matches(*place, subject)) {
        place = &(*place)->next;
    }
    struct unborn *unborn = *place;
    if (unborn != NULL) {
        *place = unborn->next;
    }
    communicators_unlock();
    return unborn;
}

static bool is_in_group_of(const struct unborn *unborn, const void *thread)
{
    return unborn->thread_serial == ((const struct thread *)thread)->serial;
}

static bool is_born_of(const struct unborn *unborn, const void *parent)
{
    return unborn->parent == parent && handle_in(unborn->result) != NULL;
}

static bool is_child_of(const struct unborn *unborn, const void *parent)
{
    return unborn->parent == parent;
}

static bool has_handle(const struct unborn *unborn, const void *handle)
{
    return handle_in(unborn->result) == handle;
}

static void wait_for_handle(struct unborn *unborn, uint64_t group_thread_serial)
{
    unborn->thread_serial = group_thread_serial;
    communicators_lock();
    unborn->next = unborn_list;
    unborn_list = unborn;
    communicators_unlock();
}

void communicators_collect_group(const struct call *call)
{
    for (struct unborn *unborn; (unborn = take_unborn(is_in_group_of, call->thread)) != NULL;) {
        if (call->status == ncclInProgress) {
            wait_for_handle(unborn, UINT64_MAX);
        } else {
            deliver(unborn, call->status == ncclSuccess ? *unborn->result : NULL, call);
        }
    }
}

void communicators_collect_children(ncclComm_t parent)
{
    for (struct unborn *unborn; (unborn = take_unborn(is_born_of, parent)) != NULL;) {
        deliver(unborn, handle_in(unborn->result), NULL);
    }
}

/* An initialisation stores its handle at once. A split or a shrink stores it when it is done. */
static void finish_making(struct call *call)
{
    struct unborn *unborn = (struct unborn *)call->subject;
    bool is_grouped = call->thread->group.depth > 0;
    if (call->status != ncclSuccess && call->status != ncclInProgress) {
        heap_free(unborn);
    } else if (*unborn->result != NULL) {
        bool is_ready = call->status == ncclSuccess && !is_grouped;
        deliver(unborn, *unborn->result, is_ready ? call : NULL);
    } else {
        wait_for_handle(unborn, is_grouped ? call->thread->serial : UINT64_MAX);
    }
}

static void begin_making(struct call *call, struct unborn unborn)
{
    if (unborn.result == NULL) {
        return;
    }
    struct unborn *kept = HEAP_NEW(struct unborn);
    *kept = unborn;
    call->subject = (uintptr_t)kept;
    call->finish = finish_making;
    call->finishes_on_failure = true;
}

void on_communicator_init(struct call *call, const ncclComm_t *result, int size, int rank,
                          const ncclUniqueId *ids, int id_count)
{
    if (ids == NULL || id_count < 1 || size < 1) {
        return;
    }
    uint64_t seed = 0;
    for (size_t i = 0; i < sizeof(ids->internal); i++) {
        seed = hash_mix(seed, (unsigned char)ids->internal[i]);
    }
    communicators_lock();
    uint64_t id = unused_id_from(seed, rank);
    communicators_unlock();
    begin_making(call, (struct unborn){.result = result, .id = id, .rank = rank, .size = size});
}

static void finish_init_all(struct call *call)
{
    const ncclComm_t *results = call->result;
    uint64_t seed = hash_mix(hash_mix(0, (uint64_t)getpid()), milliseconds_on(CLOCK_REALTIME));
    seed = hash_mix(seed, (uintptr_t)results[0]);
    for (int rank = 0; rank < call->variety; rank++) {
        struct unborn *unborn = HEAP_NEW(struct unborn);
        *unborn = (struct unborn){.id = seed, .rank = rank, .size = call->variety};
        deliver(unborn, results[rank], NULL);
    }
}

void on_communicator_init_all(struct call *call, const ncclComm_t *results, int size)
{
    if (results != NULL && size > 0) {
        call->result = (const void *)results;
        call->variety = size;
        call->finish = finish_init_all;
    }
}

static void collect_if_unborn(ncclComm_t handle)
{
    communicators_lock();
    bool is_known = communicator_for((uintptr_t)handle) != NULL;
    communicators_unlock();
    struct unborn *unborn = is_known || handle == NULL ? NULL : take_unborn(has_handle, handle);
    if (unborn != NULL) {
        deliver(unborn, handle, NULL);
    }
}

/* Every rank of the parent takes part in a split, even one that gets no communicator. */
void on_communicator_split(struct call *call, ncclComm_t parent, int colour,
                           const ncclComm_t *result)
{
    uint64_t id = 0;
    collect_if_unborn(parent);
    communicators_lock();
    struct communicator *known = communicator_for((uintptr_t)parent);
    if (known != NULL && known->id != 0) {
        id = hash_mix(hash_mix(hash_mix(known->id, BY_SPLIT), ++known->splits), (uint64_t)colour);
    }
    communicators_unlock();
    if (colour != NCCL_SPLIT_NOCOLOR) {
        begin_making(call, (struct unborn){.result = result, .parent = parent, .id = id});
    }
}

static void begin_deriving(struct call *call, ncclComm_t parent, uint64_t how,
                           const ncclComm_t *result)
{
    uint64_t id = 0;
    collect_if_unborn(parent);
    communicators_lock();
    const struct communicator *known = communicator_for((uintptr_t)parent);
    if (known != NULL && known->id != 0) {
        id = unused_id_from(hash_mix(known->id, how), known->rank);
    }
    communicators_unlock();
    begin_making(call, (struct unborn){.result = result, .parent = parent, .id = id});
}

/* The ranks that are left out of a shrink do not call it, so it is no split to count. */
void on_communicator_shrink(struct call *call, ncclComm_t parent, const int *excluded,
                            int excluded_count, const ncclComm_t *result, int flags)
{
    if (flags & NCCL_SHRINK_ABORT) {
        rounds_abandon((uintptr_t)parent, false);
    }
    uint64_t set = 0;
    for (int i = 0; excluded != NULL && i < excluded_count; i++) {
        set += hash_mix(BY_SHRINK, (uint64_t)excluded[i]);
    }
    begin_deriving(call, parent, hash_mix(BY_SHRINK, set), result);
}

/* The old ranks and the new ones share no argument, so each kind is joined only with its own. */
void on_communicator_grow(struct call *call, ncclComm_t parent, int size, const ncclUniqueId *id,
                          int rank, const ncclComm_t *result)
{
    if (parent != NULL) {
        begin_deriving(call, parent, hash_mix(BY_GROWTH, (uint64_t)size), result);
    } else {
        on_communicator_init(call, result, size, rank, id, 1);
    }
}

static bool recall_ranks(ncclComm_t handle, int *rank, int *size)
{
    communicators_lock();
    const struct communicator *known = communicator_for((uintptr_t)handle);
    *rank = known != NULL ? known->rank : 0;
    *size = known != NULL ? known->size : 0;
    communicators_unlock();
    return *size > 0;
}

bool communicator_find_ranks(struct call *call, ncclComm_t handle, int *rank, int *size)
{
    if (handle == NULL || recall_ranks(handle, rank, size)) {
        return handle != NULL;
    }
    collect_if_unborn(handle);
    bool is_known = ask_ranks(call, handle, rank, size);
    if (!is_known) {
        call_note_failed_query(call, "asking for a communicator's ranks");
    }
    return is_known;
}

void communicator_forget(ncclComm_t handle)
{
    communicators_collect_children(handle);
    for (struct unborn *unborn; (unborn = take_unborn(is_child_of, handle)) != NULL;) {
        heap_free(unborn);
    }
    communicators_lock();
    communicator_end((uintptr_t)handle);
    communicators_unlock();
}

#include "interpose/nccl/communicators.h"

#include <pthread.h>
#include <sys/uio.h>
#include <unistd.h>

#include "common/base/heap.h"
#include "common/containers/table.h"
#include "common/system/system.h"
#include "interpose/core/thread.h"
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

/* Covers the next two. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct unborn *unborn_list;
static struct table uses_of_ids;

/* NCCL_COMM_ID makes every unique id the same, and a shrink can be repeated. */
static uint64_t unused_id_from(uint64_t seed, uint64_t user)
{
    uint64_t key = hash_mix(seed, user);
    pthread_mutex_lock(&lock);
    uintptr_t uses = (uintptr_t)table_get(&uses_of_ids, key) + 1;
    table_put(&uses_of_ids, key, (void *)uses);
    pthread_mutex_unlock(&lock);
    return hash_mix(seed, uses);
}

static void tell(struct communicator_news news)
{
    emit(&(struct event){EVENT_COMMUNICATOR, .communicator = news});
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
    tell((struct communicator_news){COMMUNICATOR_RANKED, handle, .rank = rank, .size = size});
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
        tell((struct communicator_news){COMMUNICATOR_MADE, handle, .id = unborn->id});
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
    pthread_mutex_lock(&lock);
    struct unborn **place = &unborn_list;
    while (*place != NULL && !matches(*place, subject)) {
        place = &(*place)->next;
    }
    struct unborn *unborn = *place;
    if (unborn != NULL) {
        *place = unborn->next;
    }
    pthread_mutex_unlock(&lock);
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
    pthread_mutex_lock(&lock);
    unborn->next = unborn_list;
    unborn_list = unborn;
    pthread_mutex_unlock(&lock);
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
static void finish_making(const struct call *call, struct unborn made)
{
    if (made.result == NULL || (call->status != ncclSuccess && call->status != ncclInProgress)) {
        return;
    }
    struct unborn *unborn = heap_copy(&made, sizeof(made));
    bool is_grouped = call->thread->group.depth > 0;
    if (*made.result != NULL) {
        bool is_ready = call->status == ncclSuccess && !is_grouped;
        deliver(unborn, *made.result, is_ready ? call : NULL);
    } else {
        wait_for_handle(unborn, is_grouped ? call->thread->serial : UINT64_MAX);
    }
}

void on_communicator_init(struct call *call, const ncclComm_t *result, int size, int rank,
                          const ncclUniqueId *ids, int id_count)
{
    if (ids == NULL || id_count < 1 || size < 1 || !call_has_returned(call)) {
        return;
    }
    uint64_t seed = 0;
    for (size_t i = 0; i < sizeof(ids->internal); i++) {
        seed = hash_mix(seed, (unsigned char)ids->internal[i]);
    }
    uint64_t id = unused_id_from(seed, (uint64_t)rank);
    finish_making(call, (struct unborn){.result = result, .id = id, .rank = rank, .size = size});
}

void on_communicator_init_all(struct call *call, const ncclComm_t *results, int size)
{
    if (results == NULL || size < 1 || !call_has_succeeded(call)) {
        return;
    }
    uint64_t seed = hash_mix(hash_mix(0, (uint64_t)getpid()), milliseconds_on(CLOCK_REALTIME));
    seed = hash_mix(seed, (uintptr_t)results[0]);
    for (int rank = 0; rank < size; rank++) {
        struct unborn unborn = {.id = seed, .rank = rank, .size = size};
        deliver(heap_copy(&unborn, sizeof(unborn)), results[rank], NULL);
    }
}

/* What is known of a communicator, once any that NCCL has stored its handle for has been met. */
static struct communicator_news collect(ncclComm_t handle)
{
    bool is_known = handle == NULL || engine_communicator(handle).handle != NULL;
    struct unborn *unborn = is_known ? NULL : take_unborn(has_handle, handle);
    if (unborn != NULL) {
        deliver(unborn, handle, NULL);
    }
    return engine_communicator(handle);
}

/* Every rank of the parent takes part in a split, even one that gets no communicator. */
void on_communicator_split(struct call *call, ncclComm_t parent, int colour,
                           const ncclComm_t *result)
{
    if (!call_has_returned(call)) {
        return;
    }
    uint64_t id = collect(parent).id;
    if (id != 0) {
        id = hash_mix(unused_id_from(hash_mix(id, BY_SPLIT), (uintptr_t)parent), (uint64_t)colour);
    }
    if (colour != NCCL_SPLIT_NOCOLOR) {
        finish_making(call, (struct unborn){.result = result, .parent = parent, .id = id});
    }
}

static void derive(struct call *call, ncclComm_t parent, uint64_t how, const ncclComm_t *result)
{
    if (call_has_returned(call)) {
        struct communicator_news known = collect(parent);
        uint64_t id =
            known.id != 0 ? unused_id_from(hash_mix(known.id, how), (uint64_t)known.rank) : 0;
        finish_making(call, (struct unborn){.result = result, .parent = parent, .id = id});
    }
}

/* The ranks that are left out of a shrink do not call it, so it is no split to count. */
void on_communicator_shrink(struct call *call, ncclComm_t parent, const int *excluded,
                            int excluded_count, const ncclComm_t *result, int flags)
{
    if (flags & NCCL_SHRINK_ABORT && !call->has_returned) {
        on_communicator_revoke(parent);
    }
    uint64_t set = 0;
    for (int i = 0; excluded != NULL && i < excluded_count; i++) {
        set += hash_mix(BY_SHRINK, (uint64_t)excluded[i]);
    }
    derive(call, parent, hash_mix(BY_SHRINK, set), result);
}

/* The old ranks and the new ones share no argument, so each kind is joined only with its own. */
void on_communicator_grow(struct call *call, ncclComm_t parent, int size, const ncclUniqueId *id,
                          int rank, const ncclComm_t *result)
{
    if (parent != NULL) {
        derive(call, parent, hash_mix(BY_GROWTH, (uint64_t)size), result);
    } else {
        on_communicator_init(call, result, size, rank, id, 1);
    }
}

bool communicator_find_ranks(struct call *call, ncclComm_t handle, int *rank, int *size)
{
    struct communicator_news known = engine_communicator(handle);
    *rank = known.rank;
    *size = known.size;
    if (handle == NULL || known.size > 0) {
        return handle != NULL;
    }
    collect(handle);
    bool is_known = ask_ranks(call, handle, rank, size);
    if (!is_known) {
        call_note_failed_query(call, "asking for a communicator's ranks");
    }
    return is_known;
}

void on_communicator_end(ncclComm_t communicator)
{
    communicators_collect_children(communicator);
    for (struct unborn *unborn; (unborn = take_unborn(is_child_of, communicator)) != NULL;) {
        heap_free(unborn);
    }
    tell((struct communicator_news){COMMUNICATOR_ENDED, .handle = communicator});
}

void on_communicator_revoke(ncclComm_t communicator)
{
    tell((struct communicator_news){COMMUNICATOR_REVOKED, .handle = communicator});
}

void on_communicator_abort(ncclComm_t communicator)
{
    on_communicator_revoke(communicator);
    on_communicator_end(communicator);
}

/* How ranks find each other: initialisation from a unique id, splitting, shrinking, growing. */
#include "sim/nccl/communicator.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static uint64_t round_of(const struct creation *creation)
{
    return creation->parent->rounds[creation->derivation];
}

static struct split_offer *offer_of(const struct creation *creation, int rank)
{
    struct member *member = &creation->parent->segment->members[rank];
    return &member->offers[creation->derivation][round_of(creation) % COUNT_OF(*member->offers)];
}

/* Every rank offers a segment, since none knows yet which of them leads its colour. */
static ncclResult_t offer_split(struct creation *creation)
{
    ncclComm_t parent = creation->parent;
    if (parent == NULL) {
        return ncclSuccess;
    }
    parent->rounds[creation->derivation]++;
    struct split_offer *offer = offer_of(creation, parent->rank);
    TRY(segment_create(&offer->id));
    offer->color = creation->color;
    offer->key = creation->key;
    offer->round = round_of(creation);
    return ncclSuccess;
}

static ncclResult_t await_offer(const struct creation *creation, int rank)
{
    ncclComm_t parent = creation->parent;
    double start = sim_seconds();
    while (offer_of(creation, rank)->round != round_of(creation)) {
        bool is_gone = member_is_gone(&parent->segment->members[rank]);
        if (parent->is_aborted ||
            (is_gone && offer_of(creation, rank)->round != round_of(creation))) {
            return fail(ncclRemoteError, "rank %d never came to a split", rank);
        }
        sim_pause(sim_seconds() - start);
    }
    return ncclSuccess;
}

static ncclResult_t settle_split(struct creation *creation)
{
    ncclComm_t parent = creation->parent;
    int leader = -1;
    int new_rank = 0;
    int new_count = 0;
    if (parent == NULL) {
        return ncclSuccess;
    }
    for (int rank = 0; rank < parent->rank_count; rank++) {
        if (creation->excluded >> rank & 1) {
            continue;
        }
        TRY(await_offer(creation, rank));
        const struct split_offer *offer = offer_of(creation, rank);
        if (offer->color == creation->color && offer->color != NCCL_SPLIT_NOCOLOR) {
            leader = leader < 0 ? rank : leader;
            new_count++;
            new_rank +=
                offer->key < creation->key || (offer->key == creation->key && rank < parent->rank);
        }
    }
    if (leader != parent->rank) {
        segment_discard(&offer_of(creation, parent->rank)->id);
    }
    if (leader >= 0) {
        TRY(comm_create(parent, creation->is_split_blocking, &creation->comm));
        creation->id = offer_of(creation, leader)->id;
        creation->comm->rank = new_rank;
        creation->comm->rank_count = new_count;
    }
    return ncclSuccess;
}

static ncclResult_t announce(struct creation *creation)
{
    ncclComm_t comm = creation->comm;
    struct segment *segment = NULL;
    enum presence absent = RANK_ABSENT;
    if (comm == NULL) {
        return ncclSuccess;
    }
    TRY(segment_map(&creation->id, &segment));
    struct member *member = &segment->members[comm->rank];
    if (!atomic_compare_exchange_strong(&member->presence, &absent, RANK_CLAIMED)) {
        segment_unmap(segment);
        return fail(ncclInvalidArgument, "rank %d has joined already", comm->rank);
    }
    comm->segment = segment;
    member->pid = getpid();
    member->rank_count = comm->rank_count;
    TRY(from_cuda(driver()->cuDeviceGetUuid(&member->gpu, comm->device)));
    const char *host_id = getenv("NCCL_HOSTID");
    snprintf(member->host_id, sizeof member->host_id, "%s", host_id != NULL ? host_id : "");
    member->presence = RANK_PRESENT;
    return ncclSuccess;
}

static ncclResult_t await_member(ncclComm_t comm, int awaited)
{
    const struct member *members = comm->segment->members;
    double start = sim_seconds();
    while (members[awaited].presence < RANK_PRESENT) {
        for (int rank = 0; rank < comm->rank_count; rank++) {
            if (member_is_gone(&members[rank]) && members[awaited].presence < RANK_PRESENT) {
                return fail(ncclRemoteError, "rank %d went away during initialisation", rank);
            }
        }
        if (comm->is_aborted) {
            return ncclInternalError;
        }
        sim_pause(sim_seconds() - start);
    }
    return ncclSuccess;
}

static ncclResult_t await_members(struct creation *creation)
{
    ncclComm_t comm = creation->comm;
    if (comm == NULL) {
        return ncclSuccess;
    }
    const struct member *members = comm->segment->members;
    for (int rank = 0; rank < comm->rank_count; rank++) {
        TRY(await_member(comm, rank));
        if (members[rank].rank_count != comm->rank_count) {
            return fail(ncclInvalidUsage, "rank %d expects %d ranks, and rank %d expects %d", rank,
                        members[rank].rank_count, comm->rank, comm->rank_count);
        }
    }
    segment_seal(&creation->id, comm->segment);
    for (int rank = 0; rank < comm->rank_count; rank++) {
        for (int other = 0; other < rank; other++) {
            if (memcmp(&members[rank].gpu, &members[other].gpu, sizeof(CUuuid)) == 0 &&
                strcmp(members[rank].host_id, members[other].host_id) == 0) {
                return fail(ncclInvalidUsage, "ranks %d and %d are on the same GPU", other, rank);
            }
        }
    }
    if (creation->split_result != NULL) {
        *creation->split_result = comm;
    }
    return ncclSuccess;
}

ncclResult_t creations_run(const struct list *creations)
{
    ncclResult_t (*const phases[])(struct creation *) = {offer_split, settle_split, announce,
                                                         await_members};
    for (size_t phase = 0; phase < COUNT_OF(phases); phase++) {
        for (size_t i = 0; i < creations->count; i++) {
            TRY(phases[phase](creations->items[i]));
        }
    }
    return ncclSuccess;
}

static ncclResult_t read_blocking(const ncclConfig_t *config, bool *is_blocking)
{
    static const ncclConfig_t initialised = NCCL_CONFIG_INITIALIZER;
    const char *forced = getenv("NCCL_COMM_BLOCKING");
    if (config != NULL) {
        REQUIRE(config->magic == initialised.magic);
        if (config->blocking != NCCL_CONFIG_UNDEF_INT) {
            REQUIRE(config->blocking == 0 || config->blocking == 1);
            *is_blocking = config->blocking;
        }
    }
    if (forced != NULL && (strcmp(forced, "0") == 0 || strcmp(forced, "1") == 0)) {
        *is_blocking = *forced == '1';
    }
    return ncclSuccess;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *id)
{
    REQUIRE(id != NULL);
    return segment_create(id);
}

static ncclResult_t initialise(ncclComm_t *comm, int rank_count, ncclUniqueId id, int rank,
                               const ncclConfig_t *config)
{
    bool is_blocking = true;
    REQUIRE(comm != NULL && rank >= 0 && rank < rank_count && rank_count <= MAX_RANKS);
    TRY(read_blocking(config, &is_blocking));
    TRY(comm_create(NULL, is_blocking, comm));
    (*comm)->rank = rank;
    (*comm)->rank_count = rank_count;
    return group_add_creation(&(struct creation){.comm = *comm, .id = id});
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int rank_count, ncclUniqueId id, int rank,
                                    ncclConfig_t *config)
{
    return group_note(initialise(comm, rank_count, id, rank, config));
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int rank_count, ncclUniqueId id, int rank)
{
    return ncclCommInitRankConfig(comm, rank_count, id, rank, NULL);
}

ncclResult_t ncclCommInitRankScalable(ncclComm_t *comm, int rank_count, int rank, int id_count,
                                      ncclUniqueId *ids, ncclConfig_t *config)
{
    REQUIRE(id_count > 0 && ids != NULL);
    return ncclCommInitRankConfig(comm, rank_count, ids[0], rank, config);
}

ncclResult_t ncclCommInitAll(ncclComm_t *comms, int count, const int *devices)
{
    ncclUniqueId id;
    REQUIRE(comms != NULL && count > 0);
    TRY(segment_create(&id));
    ncclGroupStart();
    for (int rank = 0; rank < count; rank++) {
        CUcontext context = NULL;
        int device = devices != NULL ? devices[rank] : rank;
        if (group_note(from_cuda(client_primary_context(device, &context))) == ncclSuccess) {
            driver()->cuCtxPushCurrent(context);
            ncclCommInitRank(&comms[rank], count, id, rank);
            driver()->cuCtxPopCurrent(NULL);
        }
    }
    return ncclGroupEnd();
}

static ncclResult_t split(ncclComm_t parent, int color, int key, ncclComm_t *result,
                          const ncclConfig_t *config)
{
    TRY(comm_check(parent));
    REQUIRE(result != NULL && (color >= 0 || color == NCCL_SPLIT_NOCOLOR));
    struct creation creation = {
        .parent = parent,
        .split_result = result,
        .color = color,
        .key = key,
        .is_split_blocking = config != NULL || parent->is_blocking,
    };
    TRY(read_blocking(config, &creation.is_split_blocking));
    *result = NULL;
    return group_add_creation(&creation);
}

ncclResult_t ncclCommSplit(ncclComm_t comm, int color, int key, ncclComm_t *result,
                           ncclConfig_t *config)
{
    return group_note(split(comm, color, key, result, config));
}

static ncclResult_t shrink(ncclComm_t parent, const int *excluded, int count, ncclComm_t *result,
                           const ncclConfig_t *config, int flags)
{
    TRY(comm_check(parent));
    REQUIRE(result != NULL && excluded != NULL && count > 0);
    REQUIRE(flags == NCCL_SHRINK_DEFAULT || flags == NCCL_SHRINK_ABORT);
    struct creation creation = {
        .parent = parent,
        .split_result = result,
        .derivation = BY_SHRINK,
        .is_split_blocking = config != NULL || parent->is_blocking,
    };
    for (int i = 0; i < count; i++) {
        REQUIRE(excluded[i] >= 0 && excluded[i] < parent->rank_count &&
                excluded[i] != parent->rank);
        creation.excluded |= 1U << excluded[i];
    }
    if (flags == NCCL_SHRINK_ABORT) {
        TRY(comm_revoke(parent));
    }
    TRY(read_blocking(config, &creation.is_split_blocking));
    *result = NULL;
    return group_add_creation(&creation);
}

ncclResult_t ncclCommShrink(ncclComm_t comm, int *excluded, int count, ncclComm_t *result,
                            ncclConfig_t *config, int flags)
{
    return group_note(shrink(comm, excluded, count, result, config, flags));
}

ncclResult_t ncclCommGetUniqueId(ncclComm_t comm, ncclUniqueId *id)
{
    TRY(comm_check(comm));
    TRY(ncclGetUniqueId(id));
    comm->segment->growth_id = *id;
    comm->segment->growth_ids_made++;
    return ncclSuccess;
}

static ncclResult_t await_growth_id(ncclComm_t parent)
{
    double start = sim_seconds();
    while (parent->segment->growth_ids_made == parent->growths) {
        for (int rank = 0; rank < parent->rank_count; rank++) {
            if (member_is_gone(&parent->segment->members[rank])) {
                return fail(ncclRemoteError, "rank %d went away before the growth", rank);
            }
        }
        sim_pause(sim_seconds() - start);
    }
    parent->growths++;
    return ncclSuccess;
}

static ncclResult_t grow(ncclComm_t parent, int rank_count, const ncclUniqueId *id, int rank,
                         ncclComm_t *result, const ncclConfig_t *config)
{
    if (parent == NULL) {
        REQUIRE(id != NULL);
        return initialise(result, rank_count, *id, rank, config);
    }
    TRY(comm_check(parent));
    REQUIRE(result != NULL && rank == -1);
    REQUIRE(rank_count > parent->rank_count && rank_count <= MAX_RANKS);
    bool is_blocking = config != NULL || parent->is_blocking;
    TRY(read_blocking(config, &is_blocking));
    TRY(await_growth_id(parent));
    TRY(comm_create(parent, is_blocking, result));
    (*result)->rank = parent->rank;
    (*result)->rank_count = rank_count;
    return group_add_creation(
        &(struct creation){.comm = *result, .id = parent->segment->growth_id});
}

ncclResult_t ncclCommGrow(ncclComm_t comm, int rank_count, const ncclUniqueId *id, int rank,
                          ncclComm_t *result, ncclConfig_t *config)
{
    return group_note(grow(comm, rank_count, id, rank, result, config));
}

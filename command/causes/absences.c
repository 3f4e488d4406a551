#include "command/causes/absences.h"

static bool needs_every_rank(enum round_kind kind)
{
    return kind == ROUND_ALL_REDUCE || kind == ROUND_ALL_GATHER || kind == ROUND_REDUCE_SCATTER ||
           kind == ROUND_ALL_TO_ALL;
}

uint64_t last_met_by_all(const struct member *member)
{
    for (size_t i = member->collectives.count; i-- > 0 && !member->has_failed;) {
        const struct row *row = &member->collectives.items[i];
        if (row->flags & ROUND_DONE && needs_every_rank(row->call->kind)) {
            return row->sequence;
        }
    }
    return 0;
}

/* Only the log of a process that has finished is sure to hold its last rounds. */
static uint64_t last_reached(const member_array *members, uint64_t least)
{
    uint64_t reached = least;
    for (size_t i = 0; i < members->count; i++) {
        const struct member *member = members->items[i];
        if (member->issued == least && member->process->state == STATE_FINISHED) {
            return least;
        }
        reached = max_u64(reached, last_met_by_all(member));
    }
    return reached;
}

static void find_in_collectives(const struct joined_communicator *joined, absence_array *absences)
{
    const member_array *members = &joined->members;
    uint64_t least = UINT64_MAX;
    uint64_t most = 0;
    for (size_t i = 0; i < members->count; i++) {
        least = min_u64(least, members->items[i]->issued);
        most = max_u64(most, members->items[i]->issued);
    }
    uint64_t reached = least < most ? last_reached(members, least) : most;
    if (reached >= most) {
        return;
    }
    struct absence absence = {
        .joined = joined, .sequence = reached + 1, .is_log_behind = reached > least};
    for (size_t i = 0; i < members->count; i++) {
        struct member *member = members->items[i];
        if (member->issued == least) {
            APPEND(absence.absent, member);
        } else {
            APPEND(absence.waiters, member);
            absence.row = absence.row != NULL ? absence.row : collective_of(member, reached + 1);
        }
    }
    absence.is_log_behind |= absence.row != NULL && absence.row->flags & ROUND_DONE;
    APPEND(*absences, absence);
}

static int compare_ends(const void *left, const void *right)
{
    const struct channel_end *a = left;
    const struct channel_end *b = right;
    return a->peer != b->peer ? COMPARE(a->peer, b->peer) : COMPARE(a->kind, b->kind);
}

static uint64_t count_at_far_end(const struct member *peer, int rank, enum round_kind kind)
{
    struct channel_end key = {.peer = rank,
                              .kind = kind == ROUND_SEND ? ROUND_RECEIVE : ROUND_SEND};
    const struct channel_end *end =
        peer->channels.count > 0
            ? bsearch(&key, peer->channels.items, peer->channels.count, sizeof(key), compare_ends)
            : NULL;
    return end != NULL ? end->count : 0;
}

static void find_in_transfers(struct member *member, absence_array *absences)
{
    for (size_t i = 0; i < member->channels.count; i++) {
        const struct channel_end *end = &member->channels.items[i];
        struct member *peer = member_of_rank(member->joined, end->peer);
        uint64_t matched = peer != NULL ? count_at_far_end(peer, member->rank, end->kind) : 0;
        if (peer != NULL && matched < end->count) {
            struct absence absence = {
                .joined = member->joined,
                .sequence = matched + 1,
                .is_transfer = true,
                .row = transfer_of(member, end->peer, end->kind, matched + 1),
            };
            absence.is_log_behind = absence.row != NULL && absence.row->flags & ROUND_DONE;
            APPEND(absence.absent, peer);
            APPEND(absence.waiters, member);
            APPEND(*absences, absence);
        }
    }
}

absence_array absences_in(const struct job *job)
{
    absence_array absences = {0};
    for (size_t i = 0; i < job->communicators.count; i++) {
        const struct joined_communicator *joined = job->communicators.items[i];
        find_in_collectives(joined, &absences);
        for (size_t j = 0; j < joined->members.count; j++) {
            find_in_transfers(joined->members.items[j], &absences);
        }
    }
    return absences;
}

void absences_free(absence_array *absences)
{
    for (size_t i = 0; i < absences->count; i++) {
        heap_free(absences->items[i].absent.items);
        heap_free(absences->items[i].waiters.items);
    }
    heap_free(absences->items);
}

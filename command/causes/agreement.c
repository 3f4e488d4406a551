#include "command/causes/agreement.h"

#include "command/causes/mismatches.h"

struct comparison {
    struct joined_communicator *joined;
    struct mismatch poll;
    struct mismatch mismatch;
    struct mismatch difference;
};

static bool is_cut_short(const struct member *member)
{
    return member->has_failed || is_gone_silently(member->process) ||
           member->process->state == STATE_EXITED || member->process->state == STATE_UNKNOWN ||
           was_told_to_stop(member->process);
}

/* A collective that one rank left unfinished leaves garbage on the others. */
static uint64_t last_sound_collective(const struct joined_communicator *joined)
{
    uint64_t last = UINT64_MAX;
    for (size_t i = 0; i < joined->members.count; i++) {
        const struct member *member = joined->members.items[i];
        if (member->has_failed && joined->members.count < (size_t)joined->size) {
            return 0; /* nothing says how far the rank with no log got */
        }
        last = min_u64(last, is_cut_short(member) ? member->done : member->issued);
    }
    return last;
}

/* Keeps the votes if they are the first to differ, and clears them. */
static bool close_poll(struct mismatch *poll, struct mismatch *kept, uint64_t first, uint64_t last)
{
    bool differ = false;
    for (size_t i = 1; i < poll->votes.count; i++) {
        differ = differ || poll->votes.items[i].key != poll->votes.items[0].key;
    }
    if (differ && kept->count++ == 0) {
        *kept = (struct mismatch){poll->votes, first, last, .count = 1};
        *poll = (struct mismatch){0};
    }
    poll->votes.count = 0;
    return differ;
}

static void poll_on_bytes(struct comparison *comparison, const struct row *const *rows,
                          uint64_t sequence)
{
    const member_array *members = &comparison->joined->members;
    for (size_t i = 0; i < members->count; i++) {
        if (rows[i] != NULL && rows[i]->flags & ROUND_UNSTEADY) {
            comparison->poll.votes.count = 0;
            return;
        }
        if (rows[i] != NULL && rows[i]->has_checksum) {
            struct member *member = members->items[i];
            APPEND(comparison->poll.votes, (struct vote){rows[i]->checksum, member, rows[i],
                                                         member->rank == rows[i]->root});
        }
    }
    close_poll(&comparison->poll, &comparison->difference, sequence, sequence);
}

static bool poll_on_calls(struct comparison *comparison, const struct row *const *rows,
                          uint64_t sequence)
{
    const member_array *members = &comparison->joined->members;
    for (size_t i = 0; i < members->count; i++) {
        const struct row *row = rows[i];
        if (row != NULL) {
            uint64_t key = hash_mix(hash_mix(row->call->agreement, row->count), row->root);
            APPEND(comparison->poll.votes, (struct vote){key, members->items[i], row, false});
        }
    }
    return !close_poll(&comparison->poll, &comparison->mismatch, sequence, sequence);
}

/* Moves each member past its row for the lowest sequence number left, which it returns, or 0. */
static uint64_t take_next_rows(const member_array *members, size_t *cursors,
                               const struct row **rows)
{
    uint64_t lowest = 0;
    for (size_t i = 0; i < members->count; i++) {
        const row_array *own = &members->items[i]->collectives;
        rows[i] = cursors[i] < own->count ? &own->items[cursors[i]] : NULL;
        if (rows[i] != NULL && (lowest == 0 || rows[i]->sequence < lowest)) {
            lowest = rows[i]->sequence;
        }
    }
    for (size_t i = 0; i < members->count; i++) {
        rows[i] = rows[i] != NULL && rows[i]->sequence == lowest ? rows[i] : NULL;
        cursors[i] += rows[i] != NULL;
    }
    return lowest;
}

/* After a mismatch, nothing means anything. */
static void compare_collective_rows(struct comparison *comparison, uint64_t last_sound)
{
    const member_array *members = &comparison->joined->members;
    size_t *cursors = heap_allocate(members->count * sizeof(*cursors));
    const struct row **rows = heap_allocate(members->count * sizeof(void *));
    for (uint64_t sequence; (sequence = take_next_rows(members, cursors, rows)) != 0;) {
        if (!poll_on_calls(comparison, rows, sequence)) {
            break;
        }
        if (sequence <= last_sound) {
            poll_on_bytes(comparison, rows, sequence);
        }
    }
    heap_free(cursors);
    heap_free(rows);
}

/* The one that ends first comes first, and of those the shortest. */
static int compare_blocks(const void *left, const void *right)
{
    const struct block *a = *(struct block *const *)left;
    const struct block *b = *(struct block *const *)right;
    return a->last != b->last ? COMPARE(a->last, b->last) : COMPARE(b->first, a->first);
}

/* Rows say more, so a block only adds that the trouble is older than they are. */
static void close_poll_of_block(struct mismatch *poll, struct mismatch *kept,
                                const struct block *block)
{
    struct mismatch ignored = {.count = 1};
    if (close_poll(poll, kept->count == 0 ? kept : &ignored, block->first, block->last) &&
        block->last < kept->sequence && kept->before == NULL) {
        kept->before = block;
    }
}

static void poll_on_block(struct comparison *comparison, struct block *const *blocks, size_t count,
                          uint64_t last_sound)
{
    struct mismatch *poll = &comparison->poll;
    for (size_t i = 0; i < count; i++) {
        APPEND(poll->votes, (struct vote){.key = blocks[i]->calls, .member = blocks[i]->member});
    }
    close_poll_of_block(poll, &comparison->mismatch, blocks[0]);
    if (comparison->mismatch.count > 0 || blocks[0]->last > last_sound) {
        return;
    }
    for (size_t i = 0; i < count; i++) {
        /* One rank's missing checksum may be a race, which can reach the others' bytes too. */
        if (blocks[i]->checked != blocks[0]->checked) {
            poll->votes.count = 0;
            return;
        }
        APPEND(poll->votes, (struct vote){.key = blocks[i]->data, .member = blocks[i]->member});
    }
    close_poll_of_block(poll, &comparison->difference, blocks[0]);
}

static void compare_digests(struct comparison *comparison, uint64_t last_sound)
{
    ARRAY_OF(struct block *) all = {0};
    for (size_t i = 0; i < comparison->joined->members.count; i++) {
        struct member *member = comparison->joined->members.items[i];
        for (size_t j = 0; j < member->blocks.count; j++) {
            APPEND(all, &member->blocks.items[j]);
        }
    }
    SORT(all, compare_blocks);
    for (size_t start = 0, end = 0; start < all.count; start = end) {
        while (end < all.count && compare_blocks(&all.items[start], &all.items[end]) == 0) {
            end++;
        }
        poll_on_block(comparison, all.items + start, end - start, last_sound);
    }
    heap_free(all.items);
}

/* NULL if the row is no send, or its receive is not in the logs. */
static const struct row *receive_for(const struct member *sender, const struct row *sent,
                                     struct member **receiver)
{
    *receiver = member_of_rank(sender->joined, sent->root);
    if (*receiver == NULL || sent->call->kind != ROUND_SEND) {
        return NULL;
    }
    return transfer_of(*receiver, sender->rank, ROUND_RECEIVE, sent->sequence);
}

/* Newest first: where a rank was cut short, a pair that agrees vouches for the earlier ones. */
static void compare_sends(struct comparison *comparison, struct member *sender)
{
    struct mismatch *poll = &comparison->poll;
    int vouched_peer = NO_PEER;
    for (size_t i = sender->transfers.count; i-- > 0;) {
        const struct row *sent = &sender->transfers.items[i];
        struct member *receiver = NULL;
        const struct row *got = receive_for(sender, sent, &receiver);
        if (got == NULL || !sent->has_checksum || !got->has_checksum ||
            sent->call->element_size != got->call->element_size) {
            continue;
        }
        if (sent->checksum == got->checksum) {
            vouched_peer = sent->root;
        } else if (vouched_peer == sent->root || !(is_cut_short(sender) || receiver->has_failed)) {
            uint64_t count = comparison->difference.count;
            heap_free(comparison->difference.votes.items);
            comparison->difference = (struct mismatch){0};
            APPEND(poll->votes, (struct vote){sent->checksum, sender, sent, true});
            APPEND(poll->votes, (struct vote){got->checksum, receiver, got, false});
            close_poll(poll, &comparison->difference, sent->sequence, sent->sequence);
            comparison->difference.count += count;
        }
    }
}

static void compare_sizes(struct comparison *comparison, struct member *sender)
{
    struct mismatch *poll = &comparison->poll;
    for (size_t i = 0; i < sender->transfers.count && comparison->mismatch.count == 0; i++) {
        const struct row *sent = &sender->transfers.items[i];
        struct member *receiver = NULL;
        const struct row *got = receive_for(sender, sent, &receiver);
        if (got != NULL) {
            APPEND(poll->votes,
                   (struct vote){sent->count * sent->call->element_size, sender, sent, false});
            APPEND(poll->votes,
                   (struct vote){got->count * got->call->element_size, receiver, got, false});
            close_poll(poll, &comparison->mismatch, sent->sequence, sent->sequence);
        }
    }
}

static void tell_and_clear(struct folder *folder, struct comparison *comparison)
{
    if (comparison->difference.count > 0) {
        tell_of_difference(folder, comparison->joined, &comparison->difference);
    }
    if (comparison->mismatch.count > 0) {
        tell_of_mismatch(folder, comparison->joined, &comparison->mismatch);
    }
    heap_free(comparison->poll.votes.items);
    heap_free(comparison->mismatch.votes.items);
    heap_free(comparison->difference.votes.items);
    *comparison = (struct comparison){.joined = comparison->joined};
}

void check_agreement(struct folder *folder, struct joined_communicator *joined)
{
    struct comparison comparison = {.joined = joined};
    for (size_t i = 0; i < joined->members.count; i++) {
        compare_sizes(&comparison, joined->members.items[i]);
    }
    for (size_t i = 0; i < joined->members.count && comparison.mismatch.count == 0; i++) {
        compare_sends(&comparison, joined->members.items[i]);
    }
    tell_and_clear(folder, &comparison);
    uint64_t last_sound = joined->has_mismatch ? 0 : last_sound_collective(joined);
    compare_collective_rows(&comparison, last_sound);
    compare_digests(&comparison, last_sound);
    tell_and_clear(folder, &comparison);
}

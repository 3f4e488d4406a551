#include "reducers/collectives/call_digests.h"

/* Long blocks stay in the log, so they grow: a billion collectives make about 200. */
enum {
    FIRST_LONG_BLOCK = 8 * ROUND_WINDOW,
    LONG_BLOCKS_PER_DOUBLING = 16
};

static uint64_t hash_of_call(const struct round *round)
{
    const struct round_call *call = &round->call;
    uint64_t hash = hash_mix(hash_mix(0, round->sequence), call->kind);
    hash = hash_mix(hash_mix(hash, call->count), (uint64_t)call->root);
    return hash_string(hash_string(hash, call->type), call->reduction ? call->reduction : "");
}

/* True if that filled the block. */
static bool add_to_block(struct digest *block, uint64_t size, struct digest one,
                         struct communicator *communicator)
{
    block->first = block->first != 0 ? block->first : one.first;
    block->last = one.first;
    block->calls += one.calls;
    block->checked += one.checked;
    block->data += one.data;
    if (block->last - block->first + 1 < size) {
        return false;
    }
    /* Should the writer fall behind, the short blocks give way first. */
    size_t room = block->is_lasting ? WAITING_DIGEST_LIMIT : WAITING_DIGEST_LIMIT / 2;
    if (communicator->waiting_digest_count < room) {
        communicator->waiting_digests[communicator->waiting_digest_count++] = *block;
    }
    *block = (struct digest){0};
    return true;
}

void digests_add(const struct round *round)
{
    struct communicator *communicator = round->communicator;
    struct digest one = {.first = round->sequence, .calls = (uint32_t)hash_of_call(round)};
    if (round->has_checksum) {
        uint64_t place = hash_mix(0, round->sequence);
        one.checked = (uint32_t)place;
        one.data = (uint32_t)hash_mix(hash_mix(place, round->checksum), 0);
    }
    add_to_block(&communicator->short_block, ROUND_WINDOW, one, communicator);
    uint64_t doublings = communicator->long_block_count / LONG_BLOCKS_PER_DOUBLING;
    communicator->long_block.is_lasting = true;
    communicator->long_block_count += add_to_block(
        &communicator->long_block, (uint64_t)FIRST_LONG_BLOCK << doublings, one, communicator);
}

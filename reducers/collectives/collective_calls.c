#include "reducers/collectives/collective_calls.h"

#include "common/base/heap.h"
#include "common/containers/table.h"
#include "reducers/collectives/bad_sends.h"
#include "reducers/collectives/call_digests.h"
#include "reducers/collectives/weight_samples.h"
#include "reducers/order/streams.h"

enum {
    SHARING_LOOKBACK = 32,
    FIRST_RING_SIZE = 4
};

static struct table by_op_index;

static struct round_lane *lane_of(const struct round *round)
{
    bool is_collective = !is_transfer(round->call.kind);
    return &round->communicator->lanes[is_collective ? LANE_COLLECTIVES : LANE_TRANSFERS];
}

static struct round_name name_of(const struct round *round)
{
    int peer = is_transfer(round->call.kind) ? round->call.root : NO_PEER;
    return (struct round_name){round->communicator->number, peer, round->sequence};
}

static void note_change(struct round *round)
{
    round->is_logged = false;
    communicator_note_news(round->communicator);
}

static void settle(struct round *round)
{
    struct round_lane *lane = lane_of(round);
    round->is_settled = true;
    for (; lane->settled < lane->opened && round_at(lane, lane->settled)->is_settled;
         lane->settled++) {
        if (!is_transfer(round->call.kind)) {
            digests_add(round_at(lane, lane->settled));
        }
    }
}

static uint64_t *transfer_count(struct communicator *communicator, const struct round_call *call)
{
    if (communicator->peers == NULL) {
        communicator->peers = heap_allocate(communicator->size * sizeof(*communicator->peers));
    }
    struct peer_counts *counts = &communicator->peers[call->root];
    return call->kind == ROUND_SEND ? &counts->sent : &counts->received;
}

/* The ring has not wrapped yet, so each round keeps its position. */
static void double_ring(struct round_lane *lane)
{
    size_t capacity = max_u64(FIRST_RING_SIZE, 2 * lane->capacity);
    lane->rounds = heap_grow(lane->rounds, lane->capacity * sizeof(*lane->rounds),
                             capacity * sizeof(*lane->rounds));
    lane->capacity = capacity;
    for (uint64_t position = 0; position < lane->opened; position++) {
        table_put(&by_op_index, lane->rounds[position].op_index, &lane->rounds[position]);
    }
}

static struct round *next_place(struct round_lane *lane)
{
    INVARIANT(lane->settled <= lane->opened);
    if (lane->opened == lane->capacity && lane->capacity < ROUND_WINDOW) {
        double_ring(lane);
    }
    struct round *place = round_at(lane, lane->opened);
    if (place->communicator != NULL) {
        if (!place->is_settled) {
            settle(place);
        }
        table_remove(&by_op_index, place->op_index);
    }
    return place;
}

static bool uses(const struct op *op, struct range range)
{
    for (size_t i = 0; i < op->access_count; i++) {
        if (range_overlaps(view_range(&op->accesses[i].view), range)) {
            return true;
        }
    }
    return false;
}

/* NCCL orders the rounds of a group, and those on different streams, but not the scans by them. */
static void note_shared_buffers(struct round *round, const struct op *op,
                                const struct round_lane *lane)
{
    uint64_t start = lane->opened - min_u64(lane->opened - lane->settled, SHARING_LOOKBACK);
    for (uint64_t position = start; position < lane->opened; position++) {
        struct round *earlier = round_at(lane, position);
        bool is_apart = earlier->stream == round->stream && earlier->group != round->group;
        if (!is_apart && !earlier->is_settled && uses(op, earlier->received)) {
            earlier->flags |= ROUND_UNSTEADY;
            round->flags |= ROUND_UNSTEADY;
        }
    }
}

static void open_on(struct communicator *communicator, const struct round_call *call,
                    const struct op *op, uint64_t group)
{
    struct round round = {
        .call = *call,
        .communicator = communicator,
        .op = op->name,
        .site = op->site,
        .op_index = op->index,
        .step = op->step,
        .stream = op->stream,
        .group = group,
    };
    for (size_t i = 0; i < op->access_count; i++) {
        if (op->accesses[i].direction & WRITES) {
            round.received = view_range(&op->accesses[i].view);
        }
    }
    for (enum lane_kind kind = 0; kind < LANE_COUNT; kind++) {
        note_shared_buffers(&round, op, &communicator->lanes[kind]);
    }
    struct round_lane *lane = lane_of(&round);
    struct round *place = next_place(lane);
    lane->opened++;
    round.sequence = is_transfer(call->kind) ? ++*transfer_count(communicator, call) : lane->opened;
    *place = round;
    table_put(&by_op_index, op->index, place);
    communicator->device = op->stream->label.device;
    note_change(place);
}

/* NCCL drops an empty collective without meeting the other ranks. */
void round_open(uintptr_t handle, const struct round_call *call, const struct op *op,
                uint64_t group)
{
    communicators_lock();
    struct communicator *communicator = communicator_for(handle);
    if (communicator != NULL && call->count > 0 &&
        (!is_transfer(call->kind) || (0 <= call->root && call->root < communicator->size))) {
        open_on(communicator, call, op, group);
        weight_samples_note_round(communicator, call, op);
    }
    communicators_unlock();
}

/* Its place in the ring is left empty, and the round that it displaced is lost. */
static void withdraw(struct round *round)
{
    struct communicator *communicator = round->communicator;
    struct round_lane *lane = lane_of(round);
    if (round != round_at(lane, lane->opened - 1)) {
        settle(round);
        return;
    }
    lane->opened--;
    if (is_transfer(round->call.kind)) {
        --*transfer_count(communicator, &round->call);
    }
    table_remove(&by_op_index, round->op_index);
    *round = (struct round){.is_settled = true, .is_logged = true};
    communicator_note_news(communicator);
}

static void apply_if_unsettled(uint64_t op_index, void (*change)(struct round *))
{
    communicators_lock();
    struct round *round = table_get(&by_op_index, op_index);
    if (round != NULL && !round->is_settled) {
        change(round);
    }
    communicators_unlock();
}

void round_withdraw(uint64_t op_index)
{
    apply_if_unsettled(op_index, withdraw);
}

void round_give_up(uint64_t op_index)
{
    apply_if_unsettled(op_index, settle);
}

static int flags_of(const struct version *version, enum round_flag nan, enum round_flag inf)
{
    if (!version->has_result) {
        return 0;
    }
    return (version->result.nan_count > 0 ? (int)nan : 0) |
           (version->result.inf_count > 0 ? (int)inf : 0);
}

/* The value whose bytes must be the same on the other ranks, or NULL. */
static const struct version *shared_version(const struct round *round,
                                            const struct pending_op *pending)
{
    enum round_kind kind = round->call.kind;
    if (kind > ROUND_BROADCAST && !is_transfer(kind)) {
        return NULL;
    }
    if (pending->output_count > 0) {
        return pending->outputs[0].version;
    }
    const struct input *sent = pending->input_count == 1 ? &pending->inputs[0] : NULL;
    bool is_whole = sent != NULL && view_size(&sent->version->view) == sent->operand_bytes &&
                    sent->range.end - sent->range.start == sent->operand_bytes;
    return is_whole ? sent->version : NULL;
}

static void learn(struct round *round, const struct pending_op *pending)
{
    for (size_t i = 0; i < pending->input_count; i++) {
        round->flags |= flags_of(pending->inputs[i].version, ROUND_SENT_NAN, ROUND_SENT_INF);
        bad_sends_note(pending->inputs[i].version, name_of(round), round->step);
    }
    if (pending->output_count > 0 && pending->outputs[0].version->has_result) {
        round->flags |= ROUND_DONE;
        round->flags |=
            flags_of(pending->outputs[0].version, ROUND_RECEIVED_NAN, ROUND_RECEIVED_INF);
    }
    if (round->flags & ROUND_DONE && !is_transfer(round->call.kind)) {
        round->communicator->done = max_u64(round->communicator->done, round->sequence);
    }
    if (pending->race != NULL) {
        round->flags |= ROUND_UNSTEADY;
    }
    const struct version *shared = shared_version(round, pending);
    if (shared != NULL && shared->has_result && !(round->flags & ROUND_UNSTEADY)) {
        round->has_checksum = true;
        round->checksum = shared->result.checksum;
    }
    note_change(round);
    settle(round);
}

void rounds_note_op(const struct pending_op *pending)
{
    if (pending->reads_into != SINK_COLLECTIVE) {
        return;
    }
    communicators_lock();
    struct round *round = table_get(&by_op_index, pending->index);
    if (round != NULL && !round->is_settled) {
        learn(round, pending);
    }
    communicators_unlock();
}

struct round_name round_of_op(uint64_t op_index)
{
    communicators_lock();
    const struct round *round = table_get(&by_op_index, op_index);
    struct round_name name = round != NULL ? name_of(round) : (struct round_name){0};
    communicators_unlock();
    return name;
}

void rounds_abandon(uintptr_t handle, bool is_error)
{
    communicators_lock();
    struct communicator *communicator = communicator_for(handle);
    for (enum lane_kind kind = 0; communicator != NULL && kind < LANE_COUNT; kind++) {
        struct round_lane *lane = &communicator->lanes[kind];
        if (!communicator->has_failed && (is_error || lane->settled < lane->opened)) {
            communicator->has_failed = true;
            communicator_note_news(communicator);
        }
        while (lane->settled < lane->opened) {
            settle(round_at(lane, lane->settled));
        }
    }
    communicators_unlock();
}

void rounds_forget(struct communicator *communicator)
{
    for (enum lane_kind kind = 0; kind < LANE_COUNT; kind++) {
        const struct round_lane *lane = &communicator->lanes[kind];
        for (uint64_t position = oldest_position(lane); position < lane->opened; position++) {
            table_remove(&by_op_index, round_at(lane, position)->op_index);
        }
    }
}

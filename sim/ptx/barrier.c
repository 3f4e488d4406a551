/* Barriers across a block. A warp arrives once all its lanes that have not exited are there. */
#include "sim/ptx/decoder.h"

#include <inttypes.h>

enum {
    IN_BARRIER,
    IN_THREAD_COUNT,
    IN_VOTE
};
enum action {
    REDUCE_COUNT,
    REDUCE_ALL,
    REDUCE_ANY,
    WAIT,
    ARRIVE
};

static void release_lanes(struct warp *warp, uint32_t lanes, const struct barrier *barrier)
{
    FOR_EACH_LANE (lane, lanes) {
        const struct instruction *instruction = warp->parked_at[lane]++;
        if (instruction->mode == WAIT) {
            continue;
        }
        enter_frame(warp, warp->parked_in[lane]);
        uint32_t needed = instruction->mode == REDUCE_ALL ? barrier->votes : 1;
        if (instruction->mode == REDUCE_COUNT) {
            row(warp, instruction->out[0])[lane] = barrier->true_votes;
        } else {
            write_predicate(warp, instruction->out[0],
                            barrier->true_votes >= needed ? ALL_LANES : 0, lane_bit(lane));
        }
    }
    warp->at_barrier &= ~lanes;
}

static void check_barrier(struct warp *warp, uint32_t number)
{
    struct block *block = warp->block;
    struct barrier *barrier = &block->barriers[number];
    if (warp->arrived[number] && (warp->live & ~warp->arrived[number]) == 0) {
        /* A warp that arrived without waiting and has since exited no longer counts as live. */
        barrier->arrived_warps += warp->live || barrier->expected_warps;
        warp->arrived[number] = 0;
    }
    uint32_t expected = barrier->expected_warps ? barrier->expected_warps : block->live_warps;
    if (barrier->arrived_warps == 0 || barrier->arrived_warps < expected) {
        return;
    }
    for (uint32_t i = 0; i < warp->grid->warps_per_block; i++) {
        struct warp *other = &block->warps[i];
        if (other->arrived[number] == 0) {
            release_lanes(other, other->waiting[number], barrier);
            other->waiting[number] = 0;
        }
    }
    *barrier = (struct barrier){0};
}

void ptx_release_barriers(struct warp *warp)
{
    for (uint32_t number = 0; number < BARRIER_COUNT; number++) {
        if (warp->arrived[number] || warp->block->barriers[number].arrived_warps) {
            check_barrier(warp, number);
        }
    }
}

static const struct instruction *
execute_barrier(struct warp *warp, const struct instruction *instruction, uint32_t lanes)
{
    uint32_t lane = first_lane(lanes);
    uint32_t number = (uint32_t)row(warp, instruction->in[IN_BARRIER])[lane];
    uint32_t threads = (uint32_t)row(warp, instruction->in[IN_THREAD_COUNT])[lane];
    if (number >= BARRIER_COUNT || threads % WARP_SIZE != 0) {
        return ptx_fault(warp, lane, PTX_TRAP,
                         "there is no barrier %" PRIu32 " for %" PRIu32 " threads", number,
                         threads);
    }
    struct barrier *barrier = &warp->block->barriers[number];
    barrier->expected_warps = threads / WARP_SIZE;
    if (instruction->mode < WAIT) {
        uint32_t ayes = lanes & predicate(warp, instruction->in[IN_VOTE]);
        barrier->votes += (uint32_t)__builtin_popcount(lanes);
        barrier->true_votes += (uint32_t)__builtin_popcount(ayes);
    }
    uint32_t waiting = instruction->mode == ARRIVE ? 0 : lanes;
    ptx_park(warp, lanes, warp->frame, waiting ? instruction : instruction + 1);
    warp->arrived[number] |= lanes;
    warp->waiting[number] |= waiting;
    warp->at_barrier |= waiting;
    check_barrier(warp, number);
    return NULL;
}

static bool at_last_operand(const struct decoder *decoder)
{
    struct lexer ahead = decoder->lexer;
    ptx_accept(&ahead, "!");
    ptx_advance(&ahead);
    return at(&ahead, ";");
}

static void decode_barrier(struct decoder *decoder, const struct opcode *opcode)
{
    (void)opcode;
    if (ptx_take(decoder, "warp")) {
        reject_unless(decoder, ptx_take(decoder, "sync"));
        ptx_await_lanes(decoder, ptx_read_source(decoder, &ptx_u32));
        return;
    }
    ptx_take(decoder, "cta");
    ptx_take(decoder, "aligned");
    int action = ptx_take_one_of(decoder, "popc and or sync arrive");
    bool reduces = ptx_take(decoder, "red");
    reject_unless(decoder, action != ABSENT && reduces == (action < WAIT));
    operand target = reduces ? ptx_read_target(decoder) : NO_OPERAND;
    operand number = ptx_read_source(decoder, &ptx_u32);
    bool has_count = reduces ? !at_last_operand(decoder) : !at(&decoder->lexer, ";");
    operand threads = has_count ? ptx_read_source(decoder, &ptx_u32) : ptx_constant(decoder, 0);
    operand vote = reduces ? ptx_read_source(decoder, &ptx_pred) : NO_OPERAND;

    struct instruction *instruction = ptx_emit(decoder, execute_barrier, &ptx_u32);
    instruction->mode = (uint32_t)action;
    instruction->in[IN_BARRIER] = number;
    instruction->in[IN_THREAD_COUNT] = threads;
    instruction->in[IN_VOTE] = vote;
    instruction->out[0] = target;
}

const struct opcode ptx_barrier_opcodes[] = {
    {.name = "bar", .decode = decode_barrier},
    {.name = "barrier", .decode = decode_barrier},
    {0},
};

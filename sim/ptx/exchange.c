/*
 * Instructions that involve several lanes of a warp. Each lane offers its value and waits for the
 * members that it names, which may be on another path.
 */
#include "sim/ptx/decoder.h"

enum {
    IN_VALUE,
    IN_MEMBERS,
    IN_SOURCE_LANE,
    IN_SEGMENT
};
enum {
    OUT_VALUE,
    OUT_PREDICATE
};

static uint32_t members_of(const struct warp *warp, uint32_t lane)
{
    return (uint32_t)warp->members.lanes[lane] & warp->live;
}

VECTORISED static uint32_t all_members(const uint64_t *members, uint64_t lanes)
{
    uint64_t all = 0;
    for (uint64_t lane = 0; lane < WARP_SIZE; lane++) {
        all |= members[lane] & -(lanes >> lane & 1);
    }
    return (uint32_t)all;
}

static bool can_complete(const struct warp *warp, uint32_t lane)
{
    if (members_of(warp, lane) & ~warp->at_exchange) {
        return false;
    }
    FOR_EACH_LANE (member, members_of(warp, lane)) {
        if (members_of(warp, member) != members_of(warp, lane) ||
            warp->parked_at[member]->collect != warp->parked_at[lane]->collect) {
            return false;
        }
    }
    return true;
}

void ptx_release_exchanges(struct warp *warp)
{
    uint32_t ready = 0;
    FOR_EACH_LANE (lane, warp->at_exchange) {
        if (!(ready & lane_bit(lane)) && can_complete(warp, lane)) {
            ready |= members_of(warp, lane) | lane_bit(lane);
        }
    }
    FOR_EACH_LANE (lane, ready) {
        const struct instruction *instruction = warp->parked_at[lane]++;
        enter_frame(warp, warp->parked_in[lane]);
        instruction->collect(warp, instruction, lane_bit(lane));
    }
    warp->at_exchange &= ~ready;
}

static const struct instruction *
execute_exchange(struct warp *warp, const struct instruction *instruction, uint32_t lanes)
{
    ptx_blend(warp->offered.lanes, row(warp, instruction->in[IN_VALUE]), lanes);
    ptx_blend(warp->members.lanes, row(warp, instruction->in[IN_MEMBERS]), lanes);
    if ((all_members(warp->members.lanes, lanes) & warp->live & ~lanes) == 0) {
        instruction->collect(warp, instruction, lanes);
        return instruction + 1;
    }
    ptx_park(warp, lanes, warp->frame, instruction);
    warp->at_exchange |= lanes;
    ptx_release_exchanges(warp);
    return NULL;
}

static const char shuffle_names[] = "up down bfly idx";
enum {
    SHUFFLE_UP,
    SHUFFLE_DOWN,
    SHUFFLE_BUTTERFLY,
    SHUFFLE_INDEX
};

static void collect_shuffle(struct warp *warp, const struct instruction *instruction,
                            uint32_t lanes)
{
    const uint64_t *operands = row(warp, instruction->in[IN_SOURCE_LANE]);
    const uint64_t *segments = row(warp, instruction->in[IN_SEGMENT]);
    uint64_t *results = row(warp, instruction->out[OUT_VALUE]);
    uint32_t in_range = 0;
    FOR_EACH_LANE (lane, lanes) {
        int self = (int)lane;
        int given = (int)(operands[lane] % WARP_SIZE);
        int fixed_bits = (int)((segments[lane] >> 8) % WARP_SIZE);
        int limit = (self & fixed_bits) | ((int)(segments[lane] % WARP_SIZE) & ~fixed_bits);
        const int sources[] = {
            [SHUFFLE_UP] = self - given,
            [SHUFFLE_DOWN] = self + given,
            [SHUFFLE_BUTTERFLY] = self ^ given,
            [SHUFFLE_INDEX] = (self & fixed_bits) | (given & ~fixed_bits),
        };
        int source = sources[instruction->mode];
        bool is_in_range = instruction->mode == SHUFFLE_UP ? source >= limit : source <= limit;
        results[lane] = warp->offered.lanes[is_in_range ? source : self];
        in_range |= (uint32_t)is_in_range << lane;
    }
    write_predicate(warp, instruction->out[OUT_PREDICATE], in_range, lanes);
}

static const char vote_names[] = "all any uni ballot";
enum {
    VOTE_ALL,
    VOTE_ANY,
    VOTE_UNIFORM,
    VOTE_BALLOT
};

static void collect_vote(struct warp *warp, const struct instruction *instruction, uint32_t lanes)
{
    uint32_t ballot = 0;
    for (uint32_t lane = 0; lane < WARP_SIZE; lane++) {
        ballot |= (uint32_t)(warp->offered.lanes[lane] & 1) << lane;
    }
    FOR_EACH_LANE (lane, lanes) {
        uint32_t ayes = ballot & members_of(warp, lane);
        bool all = ayes == members_of(warp, lane);
        const bool outcomes[] = {
            [VOTE_ALL] = all, [VOTE_ANY] = ayes, [VOTE_UNIFORM] = all || !ayes};
        if (instruction->mode == VOTE_BALLOT) {
            row(warp, instruction->out[OUT_VALUE])[lane] = ayes;
        } else {
            write_predicate(warp, instruction->out[OUT_VALUE],
                            outcomes[instruction->mode] ? ALL_LANES : 0, lane_bit(lane));
        }
    }
}

static const char match_names[] = "any all";
enum {
    MATCH_ANY,
    MATCH_ALL
};

static void collect_match(struct warp *warp, const struct instruction *instruction, uint32_t lanes)
{
    const uint64_t *offered = warp->offered.lanes;
    FOR_EACH_LANE (lane, lanes) {
        uint32_t alike = 0;
        FOR_EACH_LANE (member, members_of(warp, lane)) {
            bool differs = (offered[member] ^ offered[lane]) & instruction->width.mask;
            alike |= differs ? 0 : lane_bit(member);
        }
        bool all = alike == members_of(warp, lane);
        row(warp, instruction->out[OUT_VALUE])[lane] =
            instruction->mode == MATCH_ANY || all ? alike : 0;
        write_predicate(warp, instruction->out[OUT_PREDICATE], all ? ALL_LANES : 0, lane_bit(lane));
    }
}

static const char reduction_names[] = "add min max and or xor";

static uint64_t reduce(const struct warp *warp, const struct instruction *instruction,
                       uint32_t lane)
{
    uint64_t a = warp->offered.lanes[lane];
    FOR_EACH_LANE (member, members_of(warp, lane) & ~lane_bit(lane)) {
        uint64_t b = warp->offered.lanes[member];
        bool is_less = ordered(a, instruction->width) < ordered(b, instruction->width);
        const uint64_t results[] = {a + b, is_less ? a : b, is_less ? b : a, (a & b), a | b, a ^ b};
        a = results[instruction->mode];
    }
    return a;
}

static void collect_reduction(struct warp *warp, const struct instruction *instruction,
                              uint32_t lanes)
{
    uint32_t reduced = 0;
    uint64_t result = 0;
    FOR_EACH_LANE (lane, lanes) {
        if (members_of(warp, lane) != reduced) {
            reduced = members_of(warp, lane);
            result = reduce(warp, instruction, lane);
        }
        row(warp, instruction->out[OUT_VALUE])[lane] = result;
    }
}

static void collect_election(struct warp *warp, const struct instruction *instruction,
                             uint32_t lanes)
{
    FOR_EACH_LANE (lane, lanes) {
        uint32_t leader = first_lane(members_of(warp, lane) | lane_bit(lane));
        row(warp, instruction->out[OUT_VALUE])[lane] = leader;
        write_predicate(warp, instruction->out[OUT_PREDICATE], lane_bit(leader), lane_bit(lane));
    }
}

static void collect_nothing(struct warp *warp, const struct instruction *instruction,
                            uint32_t lanes)
{
    (void)warp;
    (void)instruction;
    (void)lanes;
}

enum exchange {
    SHUFFLE,
    VOTE,
    MATCH,
    REDUCTION,
    ELECTION
};

static const struct {
    collect_fn *collect;
    const char *mode_names;
} exchanges[] = {
    [SHUFFLE] = {collect_shuffle, shuffle_names},
    [VOTE] = {collect_vote, vote_names},
    [MATCH] = {collect_match, match_names},
    [REDUCTION] = {collect_reduction, reduction_names},
    [ELECTION] = {collect_election, NULL},
};

static const struct instruction *
execute_active_mask(struct warp *warp, const struct instruction *instruction, uint32_t lanes)
{
    FOR_EACH_LANE (lane, lanes) {
        row(warp, instruction->out[0])[lane] = lanes;
    }
    return instruction + 1;
}

static void decode_exchange(struct decoder *decoder, const struct opcode *opcode)
{
    const struct type *type = decoder->types[0];
    const char *mode_names = exchanges[opcode->variant].mode_names;
    int mode = mode_names ? ptx_take_one_of(decoder, mode_names) : 0;
    reject_unless(decoder, ptx_take(decoder, "sync") && mode != ABSENT && type->kind != KIND_FLOAT);
    operand in[MAX_SOURCES] = {NO_OPERAND};
    operand predicate_target = NO_OPERAND;
    operand target = ptx_read_target_pair(decoder, &predicate_target);
    if (opcode->variant == VOTE) {
        operand vote = ptx_read_source(decoder, &ptx_pred);
        in[IN_VALUE] =
            ptx_select(decoder, ptx_constant(decoder, 1), ptx_constant(decoder, 0), vote);
    } else if (opcode->variant != ELECTION) {
        in[IN_VALUE] = ptx_read_source(decoder, type);
    }
    if (opcode->variant == SHUFFLE) {
        in[IN_SOURCE_LANE] = ptx_read_source(decoder, &ptx_u32);
        in[IN_SEGMENT] = ptx_read_source(decoder, &ptx_u32);
    }
    in[IN_MEMBERS] = ptx_read_source(decoder, &ptx_u32);

    struct instruction *instruction = ptx_emit(decoder, execute_exchange, type);
    instruction->collect = exchanges[opcode->variant].collect;
    instruction->mode = (uint32_t)mode;
    memcpy(instruction->in, in, sizeof in);
    instruction->out[OUT_VALUE] = target;
    instruction->out[OUT_PREDICATE] = predicate_target;
}

void ptx_await_lanes(struct decoder *decoder, operand members)
{
    struct instruction *instruction = ptx_emit(decoder, execute_exchange, &ptx_u32);
    instruction->collect = collect_nothing;
    instruction->in[IN_MEMBERS] = members;
}

static void decode_active_mask(struct decoder *decoder, const struct opcode *opcode)
{
    ptx_decode_step(decoder, (struct step){.type = &ptx_u32, .execute = execute_active_mask},
                    opcode->source_count);
}

const struct opcode ptx_exchange_opcodes[] = {
    {.name = "shfl", .decode = decode_exchange, .variant = SHUFFLE},
    {.name = "vote", .decode = decode_exchange, .variant = VOTE},
    {.name = "match", .decode = decode_exchange, .variant = MATCH},
    {.name = "redux", .decode = decode_exchange, .variant = REDUCTION},
    {.name = "elect", .decode = decode_exchange, .variant = ELECTION},
    {.name = "activemask", .decode = decode_active_mask},
    {0},
};

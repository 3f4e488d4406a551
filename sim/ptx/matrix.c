/*
 * Instructions on matrices that are spread over a warp's registers. Four neighbouring lanes share a
 * row, or a column of the second factor, and each holds one word of it in each register.
 */
#include "sim/ptx/decoder.h"

enum {
    LANES_IN_GROUP = 4,
    TILE_SIDE = 8,
    WORD_BITS = 32,
    ROWS = 16,
    COLUMNS = 8,
    MAX_DEPTH = 16,
    TILE_ROW_BYTES = 16,
    TF32_BITS = 0xffffe000,
};

/* Where the registers of a product's operands are. The sums' own are in out[], after the result. */
enum {
    SUM_REGISTERS = 4,
    IN_LEFT = 0,
    IN_RIGHT = 4
};

static const struct instruction *fail_divided(struct warp *warp, uint32_t lanes)
{
    return ptx_fault(warp, first_lane(lanes), PTX_TRAP, "a matrix instruction needs a whole warp");
}

static unsigned elements_in_word(const struct instruction *instruction)
{
    return WORD_BITS / instruction->source_type->bits;
}

/* Reads one register into eight rows, at the columns that this part of the depth takes. */
static void read_factor(const struct warp *warp, const struct instruction *instruction,
                        operand place, unsigned part, double (*rows)[MAX_DEPTH])
{
    const struct type *type = instruction->source_type;
    unsigned count = elements_in_word(instruction);
    for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
        uint64_t word = row(warp, place)[lane];
        unsigned first = (part * LANES_IN_GROUP + lane % LANES_IN_GROUP) * count;
        for (unsigned i = 0; i < count; i++, word >>= type->bits) {
            rows[lane / LANES_IN_GROUP][first + i] =
                count == 1 ? as_f32(word & TF32_BITS)
                           : ptx_float_value(word & low_bits(type->bits), type);
        }
    }
}

/* The count is that of the second factor's registers; the first has twice as many. */
static const struct instruction *
execute_product(struct warp *warp, const struct instruction *instruction, uint32_t lanes)
{
    if (lanes != ALL_LANES) {
        return fail_divided(warp, lanes);
    }
    double left[ROWS][MAX_DEPTH] = {0};
    double right[COLUMNS][MAX_DEPTH] = {0};
    for (unsigned part = 0; part < instruction->count; part++) {
        read_factor(warp, instruction, instruction->in[IN_LEFT + 2 * part], part, left);
        read_factor(warp, instruction, instruction->in[IN_LEFT + 2 * part + 1], part,
                    left + TILE_SIDE);
        read_factor(warp, instruction, instruction->in[IN_RIGHT + part], part, right);
    }
    unsigned depth = instruction->count * LANES_IN_GROUP * elements_in_word(instruction);
    for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
        double sums[SUM_REGISTERS];
        for (unsigned i = 0; i < SUM_REGISTERS; i++) {
            const double *across = left[lane / LANES_IN_GROUP + i / 2 * TILE_SIDE];
            const double *down = right[lane % LANES_IN_GROUP * 2 + i % 2];
            sums[i] = as_f32(row(warp, instruction->out[SUM_REGISTERS + i])[lane]);
            for (unsigned k = 0; k < depth; k++) {
                sums[i] += across[k] * down[k];
            }
        }
        for (unsigned i = 0; i < SUM_REGISTERS; i++) {
            row(warp, instruction->out[i])[lane] = f32_result((float)sums[i]);
        }
    }
    return instruction + 1;
}

static void decode_product(struct decoder *decoder, const struct opcode *opcode)
{
    (void)opcode;
    static const unsigned depths[] = {4, 8, 16};
    int shape = ptx_take_one_of(decoder, "m16n8k4 m16n8k8 m16n8k16");
    const struct type *type = decoder->types[1];
    reject_unless(decoder, ptx_take(decoder, "sync") && ptx_take(decoder, "aligned") &&
                               ptx_take(decoder, "row") && ptx_take(decoder, "col"));
    /* The fourth type is left among the modifiers. */
    reject_unless(decoder, decoder->types[0] == &ptx_f32 && decoder->types[2] == type &&
                               ptx_take(decoder, "f32") && shape != ABSENT);
    reject_unless(decoder, (is_half(type) && type->count == 1) || strcmp(type->name, "tf32") == 0);
    if (decoder->is_rejected) {
        return;
    }
    unsigned parts = depths[shape] * type->bits / WORD_BITS / LANES_IN_GROUP;
    operand results[MAX_VECTOR];
    operand left[MAX_VECTOR];
    operand right[MAX_VECTOR];
    operand sums[MAX_VECTOR];
    reject_unless(decoder, ptx_read_targets(decoder, results) == SUM_REGISTERS &&
                               ptx_read_sources(decoder, &ptx_u32, left) == 2 * parts &&
                               ptx_read_sources(decoder, &ptx_u32, right) == parts &&
                               ptx_read_sources(decoder, &ptx_f32, sums) == SUM_REGISTERS &&
                               2 * parts <= IN_RIGHT);
    if (decoder->is_rejected) {
        return;
    }
    ptx_await_lanes(decoder, ptx_constant(decoder, ALL_LANES));
    struct instruction *instruction = ptx_emit(decoder, execute_product, &ptx_f32);
    instruction->source_type = type;
    instruction->count = parts;
    memcpy(instruction->in + IN_LEFT, left, 2 * sizeof(operand) * parts);
    memcpy(instruction->in + IN_RIGHT, right, sizeof(operand) * parts);
    memcpy(instruction->out, results, sizeof(operand) * SUM_REGISTERS);
    memcpy(instruction->out + SUM_REGISTERS, sums, sizeof(operand) * SUM_REGISTERS);
}

enum {
    STORES = 1,
    TRANSPOSES = 2
};

/* Each eight lanes give the addresses of one tile's rows. Tiles hold 16-bit elements. */
static const struct instruction *
execute_tiles(struct warp *warp, const struct instruction *instruction, uint32_t lanes)
{
    if (lanes != ALL_LANES) {
        return fail_divided(warp, lanes);
    }
    bool stores = instruction->mode & STORES;
    bool transposes = instruction->mode & TRANSPOSES;
    struct access access = {instruction->space, TILE_ROW_BYTES, !stores, stores};
    unsigned char *rows[WARP_SIZE];
    uint32_t givers = (uint32_t)low_bits((uint64_t)instruction->count * TILE_SIDE);
    if (!ptx_locate_lanes(warp, instruction, givers, access, rows)) {
        return NULL;
    }
    for (unsigned tile = 0; tile < instruction->count; tile++) {
        uint64_t *words = row(warp, instruction->out[tile]);
        for (unsigned element = 0; element < TILE_SIDE * TILE_SIDE; element++) {
            unsigned down = transposes ? element % TILE_SIDE : element / TILE_SIDE;
            unsigned across = transposes ? element / TILE_SIDE : element % TILE_SIDE;
            unsigned char *stored = rows[tile * TILE_SIDE + down] + across * sizeof(uint16_t);
            unsigned char *held =
                (unsigned char *)&words[element / 2] + element % 2 * sizeof(uint16_t);
            memcpy(stores ? stored : held, stores ? held : stored, sizeof(uint16_t));
        }
    }
    return instruction + 1;
}

static void decode_tiles(struct decoder *decoder, const struct opcode *opcode)
{
    bool stores = opcode->variant == STORES;
    int count_log2 = ptx_take_one_of(decoder, "x1 x2 x4");
    uint32_t mode = opcode->variant | (ptx_take(decoder, "trans") ? TRANSPOSES : 0);
    enum space space = ptx_take_space(decoder);
    reject_unless(decoder, ptx_take(decoder, "sync") && ptx_take(decoder, "aligned") &&
                               ptx_take(decoder, "m8n8") && decoder->types[0]->bits == 16);
    operand registers[MAX_VECTOR] = {NO_OPERAND};
    uint32_t count = stores ? 0 : ptx_read_targets(decoder, registers);
    struct address address = ptx_read_address(decoder);
    count = stores ? ptx_read_sources(decoder, &ptx_u32, registers) : count;
    reject_unless(decoder, count_log2 != ABSENT && count == 1U << count_log2);
    if (decoder->is_rejected) {
        return;
    }
    ptx_await_lanes(decoder, ptx_constant(decoder, ALL_LANES));
    struct instruction *instruction = ptx_emit(decoder, execute_tiles, &ptx_u32);
    ptx_set_address(decoder, instruction, address);
    memcpy(instruction->out, registers, sizeof registers);
    instruction->space = space;
    instruction->count = count;
    instruction->mode = mode;
}

const struct opcode ptx_matrix_opcodes[] = {
    {.name = "mma", .decode = decode_product},
    {.name = "ldmatrix", .decode = decode_tiles},
    {.name = "stmatrix", .decode = decode_tiles, .variant = STORES},
    {0},
};

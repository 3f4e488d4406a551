/* Splits an instruction into opcode and modifiers, and collects the steps that it becomes. */
#include "sim/ptx/decoder.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    QUOTED_LENGTH = 160
};

void *ptx_decoder_add(struct decoder *decoder, struct list *list, size_t item_size)
{
    void *item = ptx_list_add(list, item_size);
    if (!item) {
        decoder->has_failed = true;
        ptx_fail_out_of_memory(decoder->error);
    }
    return item;
}

int ptx_take_one_of(struct decoder *decoder, const char *choices)
{
    for (int index = 0; *choices; index++) {
        struct text choice = {choices, strcspn(choices, " ")};
        for (size_t i = 0; i < decoder->modifier_count; i++) {
            if (text_equal(decoder->modifiers[i], choice)) {
                decoder->modifiers[i].length = 0;
                return index;
            }
        }
        choices += choice.length + (choices[choice.length] == ' ');
    }
    return ABSENT;
}

bool ptx_take(struct decoder *decoder, const char *modifier)
{
    return ptx_take_one_of(decoder, modifier) != ABSENT;
}

enum space ptx_take_space(struct decoder *decoder)
{
    for (size_t i = 0; i < decoder->modifier_count; i++) {
        enum space space = ptx_space_named(decoder->modifiers[i]);
        if (space != SPACE_GENERIC && space != SPACE_REGISTER) {
            decoder->modifiers[i].length = 0;
            return space;
        }
    }
    return SPACE_GENERIC;
}

struct instruction *ptx_emit(struct decoder *decoder, execute_fn *execute, const struct type *type)
{
    struct instruction *instruction = ptx_decoder_add(decoder, &decoder->code, sizeof *instruction);
    if (!instruction) {
        instruction = &decoder->discarded;
        free(instruction->detail);
    }
    *instruction = (struct instruction){
        .execute = execute,
        .guard = decoder->guard,
        .guard_flip = decoder->guard_flip,
        .type = type,
        .width = width_of(type),
    };
    return instruction;
}

operand ptx_temporary(struct decoder *decoder)
{
    uint32_t index = ROW_TEMPORARIES + decoder->temporary_count++;
    reject_unless(decoder, index < ROW_DECLARED);
    return REGISTER_OPERAND(index);
}

operand ptx_constant(struct decoder *decoder, uint64_t value)
{
    uint32_t *recent = &decoder->recent_constants[value % CONSTANT_CACHE_SIZE];
    const uint64_t *known = decoder->constants.items;
    if (*recent >= decoder->constants.count || known[*recent] != value) {
        uint64_t *added = ptx_decoder_add(decoder, &decoder->constants, sizeof *added);
        if (!added) {
            return NO_OPERAND;
        }
        *added = value;
        *recent = (uint32_t)decoder->constants.count - 1;
    }
    return CONSTANT_OPERAND(*recent);
}

operand ptx_apply(struct decoder *decoder, struct step step)
{
    struct instruction *instruction =
        ptx_emit(decoder, step.execute ? step.execute : ptx_execute_compute,
                 step.type ? step.type : &ptx_u64);
    instruction->compute = step.compute;
    instruction->mode = step.mode;
    instruction->source_type = step.source_type;
    memcpy(instruction->in, step.in, sizeof step.in);
    instruction->out[0] = ptx_temporary(decoder);
    return instruction->out[0];
}

static struct instruction *newest_step(struct decoder *decoder)
{
    struct instruction *code = decoder->code.items;
    return decoder->has_failed ? &decoder->discarded : &code[decoder->code.count - 1];
}

void ptx_assign(struct decoder *decoder, operand target, operand value)
{
    /* Where the newest step made the value, it can as well write the target. */
    bool is_temporary = value % BANK_COUNT == BANK_REGISTERS &&
                        value >= REGISTER_OPERAND(ROW_TEMPORARIES) &&
                        value < REGISTER_OPERAND(ROW_DECLARED);
    if (!is_temporary || newest_step(decoder)->out[0] != value) {
        ptx_copy(decoder, value);
    }
    newest_step(decoder)->out[0] = target;
}

void ptx_begin_statement(struct decoder *decoder)
{
    decoder->modifier_count = 0;
    decoder->type_count = 0;
    decoder->temporary_count = 0;
    decoder->is_rejected = false;
    decoder->guard = ptx_constant(decoder, UINT64_MAX);
    decoder->guard_flip = 0;
    for (size_t i = 0; i < MAX_TYPES; i++) {
        decoder->types[i] = &ptx_u32;
    }
}

/* Returns the opcode without its modifiers. */
static struct text split_modifiers(struct decoder *decoder, struct text word)
{
    const char *end = word.start + word.length;
    const char *dot = memchr(word.start, '.', word.length);
    struct text name = {word.start, (size_t)((dot ? dot : end) - word.start)};
    while (dot) {
        const char *start = dot + 1;
        dot = memchr(start, '.', (size_t)(end - start));
        struct text modifier = {start, (size_t)((dot ? dot : end) - start)};
        const struct type *type = ptx_type_named(modifier);
        if (type && decoder->type_count < MAX_TYPES) {
            decoder->types[decoder->type_count++] = type;
        } else if (decoder->modifier_count < MAX_MODIFIERS) {
            decoder->modifiers[decoder->modifier_count++] = modifier;
        } else {
            decoder->is_rejected = true;
        }
    }
    return name;
}

static const struct opcode *find_opcode(struct text name, const struct type *type)
{
    static const struct opcode *const tables[] = {
        ptx_float_opcodes,   ptx_integer_opcodes, ptx_move_opcodes,   ptx_transfer_opcodes,
        ptx_compare_opcodes, ptx_control_opcodes, ptx_bit_opcodes,    ptx_convert_opcodes,
        ptx_barrier_opcodes, ptx_call_opcodes,    ptx_atomic_opcodes, ptx_exchange_opcodes,
        ptx_video_opcodes,   ptx_matrix_opcodes,
    };
    for (size_t i = type->kind == KIND_FLOAT ? 0 : 1; i < COUNT_OF(tables); i++) {
        for (const struct opcode *opcode = tables[i]; opcode->name; opcode++) {
            if (text_is(name, opcode->name)) {
                return opcode;
            }
        }
    }
    return NULL;
}

static const struct instruction *
execute_unsupported(struct warp *warp, const struct instruction *instruction, uint32_t lanes)
{
    return ptx_fault(warp, first_lane(lanes), PTX_UNSUPPORTED, "\"%s\" is not implemented",
                     (const char *)instruction->detail);
}

/* Copies the start of an instruction, with single spaces. */
static char *quote(const char *source)
{
    char *quoted = calloc(QUOTED_LENGTH + 1, 1);
    for (size_t length = 0; quoted && *source && *source != ';' && length < QUOTED_LENGTH;) {
        size_t blanks = strspn(source, " \t\r\n");
        quoted[length++] = (char)(blanks ? ' ' : *source);
        source += blanks ? blanks : 1;
    }
    return quoted;
}

static void replace_with_fault(struct decoder *decoder, size_t first_step, const char *source)
{
    struct instruction *code = decoder->code.items;
    while (decoder->code.count > first_step) {
        free(code[--decoder->code.count].detail);
    }
    char *quoted = quote(source);
    ptx_emit(decoder, execute_unsupported, &ptx_u32)->detail = quoted;
    if (!quoted) {
        decoder->has_failed = true;
        ptx_fail_out_of_memory(decoder->error);
    }
    decoder->lexer = ptx_lexer_at(source);
    ptx_skip_past(&decoder->lexer, ";");
}

void ptx_decode_instruction(struct decoder *decoder)
{
    struct lexer *lexer = &decoder->lexer;
    size_t first_step = decoder->code.count;
    size_t label_uses = decoder->label_uses.count;
    ptx_begin_statement(decoder);
    if (ptx_accept(lexer, "@")) {
        uint32_t flip = ptx_accept(lexer, "!") ? ALL_LANES : 0;
        operand guard = ptx_read_target(decoder);
        if (!decoder->is_rejected) {
            decoder->guard = guard;
            decoder->guard_flip = flip;
        }
    }
    const char *source = lexer->token.start;
    struct text name = split_modifiers(decoder, ptx_advance(lexer));
    const struct opcode *opcode = find_opcode(name, decoder->types[0]);
    if (opcode) {
        opcode->decode(decoder, opcode);
    }
    for (size_t i = 0; i < decoder->modifier_count; i++) {
        reject_unless(decoder, decoder->modifiers[i].length == 0);
    }
    if (!opcode || decoder->is_rejected || !ptx_accept(lexer, ";")) {
        decoder->label_uses.count = label_uses;
        replace_with_fault(decoder, first_step, source);
    }
}

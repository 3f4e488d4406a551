/*
 * Decodes a function. One PTX instruction becomes one or more steps: modifiers such as .ftz and
 * .sat are steps of their own. An instruction that cannot be decoded becomes one that faults.
 */
#ifndef SIM_PTX_DECODER_H
#define SIM_PTX_DECODER_H

#include "sim/ptx/machine.h"

enum {
    MAX_MODIFIERS = 12,
    MAX_TYPES = 3,
    CONSTANT_CACHE_SIZE = 251,
    ABSENT = -1
};

/* A name declared inside the function. */
struct local_name {
    struct declaration declaration;
    enum space home; /* a device function's .param lies in SPACE_LOCAL */
    uint32_t place;  /* the first row, or an offset */
};

struct scope {
    size_t parent;
    size_t outer_names;
};

/* A label's definition, or a use of it. */
struct label {
    struct text name;
    size_t scope;
    size_t instruction;
    size_t shadowed; /* the number of an earlier definition in another scope */
};

struct decoder {
    struct ptx_kernel *kernel;
    struct function *function;
    struct lexer lexer;
    struct ptx_error *error; /* for what makes the whole function unusable */
    bool has_failed;

    struct list code;
    struct list constants; /* of uint64_t */
    uint32_t recent_constants[CONSTANT_CACHE_SIZE];
    struct list names;
    struct list scopes;
    size_t scope;
    struct list labels;
    struct name_table label_numbers;
    struct list label_uses;

    /* The instruction being decoded. */
    struct text modifiers[MAX_MODIFIERS]; /* emptied as they are taken */
    size_t modifier_count;
    const struct type *types[MAX_TYPES];
    size_t type_count;
    operand guard;
    uint32_t guard_flip;
    uint32_t temporary_count;
    bool is_rejected;
    struct instruction discarded;
};

struct opcode {
    const char *name;
    void (*decode)(struct decoder *decoder, const struct opcode *opcode);
    compute_fn *compute;
    unsigned source_count;
    uint32_t variant;
};

/* Each ends in an empty row. The first is for floating-point types alone, and is tried first. */
extern const struct opcode ptx_float_opcodes[], ptx_integer_opcodes[], ptx_bit_opcodes[],
    ptx_video_opcodes[], ptx_compare_opcodes[], ptx_convert_opcodes[], ptx_move_opcodes[],
    ptx_transfer_opcodes[], ptx_atomic_opcodes[], ptx_exchange_opcodes[], ptx_barrier_opcodes[],
    ptx_control_opcodes[], ptx_call_opcodes[], ptx_matrix_opcodes[];

/* statement.c */
void ptx_decode_instruction(struct decoder *decoder);
/* Starts a statement that every active lane runs. */
void ptx_begin_statement(struct decoder *decoder);
void *ptx_decoder_add(struct decoder *decoder, struct list *list, size_t item_size);
/* Every modifier must be taken, or the instruction is rejected. */
bool ptx_take(struct decoder *decoder, const char *modifier);
/* Takes one of the modifiers in a list with spaces between, and returns its index or ABSENT. */
int ptx_take_one_of(struct decoder *decoder, const char *choices);
enum space ptx_take_space(struct decoder *decoder);
/* The result is valid until the next step is added. */
struct instruction *ptx_emit(struct decoder *decoder, execute_fn *execute, const struct type *type);
operand ptx_temporary(struct decoder *decoder);
operand ptx_constant(struct decoder *decoder, uint64_t value);

struct step {
    compute_fn *compute;
    const struct type *type;
    operand in[MAX_SOURCES];
    uint32_t mode;
    const struct type *source_type;
    execute_fn *execute; /* NULL for a plain computation */
};

/* Adds a step and returns the temporary that holds its result. */
operand ptx_apply(struct decoder *decoder, struct step step);
#define APPLY(decoder, ...) ptx_apply(decoder, (struct step){.compute = __VA_ARGS__})
/* Makes the value an instruction's result. */
void ptx_assign(struct decoder *decoder, operand target, operand value);

static inline void reject_unless(struct decoder *decoder, bool is_valid)
{
    decoder->is_rejected |= !is_valid;
}

/* operands.c. Each reads one operand and the comma after it. */
struct address {
    operand base; /* NO_OPERAND when the offset is all there is */
    uint64_t offset;
    uint64_t mask;
};

const struct local_name *ptx_find_name(const struct decoder *decoder, struct text name,
                                       uint32_t *place);
operand ptx_read_target(struct decoder *decoder);
operand ptx_read_source(struct decoder *decoder, const struct type *type);
/* Reads "d" or "d|p". */
operand ptx_read_target_pair(struct decoder *decoder, operand *second);
/* Read "{a, b}" or a lone operand, and return the count. */
uint32_t ptx_read_targets(struct decoder *decoder, operand *targets);
uint32_t ptx_read_sources(struct decoder *decoder, const struct type *type, operand *sources);
struct address ptx_read_address(struct decoder *decoder);
void ptx_set_address(struct decoder *decoder, struct instruction *instruction,
                     struct address address);
/* Decodes "d, a, b..." with sources of the step's type, into that one step. */
void ptx_decode_step(struct decoder *decoder, struct step step, unsigned source_count);
/* The same, for an opcode that its row describes in full. */
void ptx_decode_plain(struct decoder *decoder, const struct opcode *opcode);

/* function.c */
bool ptx_place_shared(struct ptx_kernel *kernel, const struct declaration *variable,
                      uint32_t *offset);
/* Points the newest step at the label that comes next in the text. */
void ptx_use_label(struct decoder *decoder);

/* control.c: for a .branchtargets list, which starts with a jump over itself. */
execute_fn ptx_execute_branch;

/* transfer.c */
uint32_t ptx_take_vector_length(struct decoder *decoder);
/* Takes orderings, scopes and cache hints. True for an access that other threads' writes reach. */
bool ptx_take_access_hints(struct decoder *decoder);
void ptx_read_cache_policy(struct decoder *decoder);

/* exchange.c: adds a step at which the lanes in a mask wait for each other. */
void ptx_await_lanes(struct decoder *decoder, operand members);

/* special.c: NO_OPERAND when there is no such special register. */
operand ptx_special_register(struct decoder *decoder, struct text name);
operand ptx_dynamic_shared_base(struct decoder *decoder);

/* Steps that several kinds of instruction use. */
operand ptx_add(struct decoder *decoder, operand a, operand b);
operand ptx_copy(struct decoder *decoder, operand value);
operand ptx_copy_predicate(struct decoder *decoder, operand source);
operand ptx_invert_predicate(struct decoder *decoder, operand source);
/* The logic is an index into "and or xor". */
operand ptx_combine_predicates(struct decoder *decoder, int logic, operand a, operand b);
operand ptx_select(struct decoder *decoder, operand if_true, operand if_false, operand condition);
/* Element 0 or 1 of a pair, and the pair of two elements. Both pass any other type through. */
operand ptx_element(struct decoder *decoder, operand pair, const struct type *type, unsigned index);
operand ptx_pair(struct decoder *decoder, operand low, operand high, const struct type *type);
operand ptx_flush_subnormal(struct decoder *decoder, operand value, const struct type *type);
operand ptx_saturate_float(struct decoder *decoder, operand value, const struct type *type);
operand ptx_rectify(struct decoder *decoder, operand f32_value);
/* Between f32 and one f16 or bf16, rounding to nearest. */
operand ptx_widen_half(struct decoder *decoder, operand value, const struct type *type);
operand ptx_narrow_half(struct decoder *decoder, operand value, const struct type *type);
/* Computes with the rounding in the instruction's mode. */
execute_fn ptx_execute_rounded;

#endif

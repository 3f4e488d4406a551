/* Decoded instructions, and the grids, blocks and warps that run them. */
#ifndef SIM_PTX_MACHINE_H
#define SIM_PTX_MACHINE_H

#include "sim/ptx/module.h"

enum {
    WARP_SIZE = 32,
    MAX_WARPS = 32,
    BARRIER_COUNT = 16,
    MAX_VECTOR = 8,
    MAX_SOURCES = 4,
    CACHED_REGIONS = 8,
    MAX_SHARED_BYTES = 1 << 24,
    MAX_STACK_BYTES = 512 * 1024, /* of one thread, as on a GPU */
    GARBAGE_BYTE = 0xfb,          /* huge and negative in every floating-point format */
};

/*
 * Each turn of a loop makes a warp more impatient, and each poll, which reads a place again to see
 * another thread's write, much more. Past the limit, the lanes in the loop let others run.
 */
enum {
    IMPATIENCE_LIMIT = 1 << 16,
    IMPATIENCE_PER_POLL = 1 << 11,
    RECENT_POLLS = 4
};

#define ALL_LANES UINT32_MAX

#define FOR_EACH_LANE(lane, lanes)               \
    for (uint32_t lane##_rest = (lanes), (lane); \
         lane##_rest && ((lane) = first_lane(lane##_rest), true); lane##_rest &= lane##_rest - 1)

static inline uint32_t first_lane(uint32_t lanes)
{
    return (uint32_t)__builtin_ctz(lanes);
}

static inline uint32_t lane_bit(uint32_t lane)
{
    return UINT32_C(1) << lane;
}

/*
 * One register of a whole warp. Bits above the register's own size mean nothing, so an instruction
 * that depends on them must mask them. A predicate keeps one bit per lane in the first word.
 */
struct row {
    _Alignas(32) uint64_t lanes[WARP_SIZE];
};

/* A row's index, doubled, plus its bank. */
typedef uint32_t operand;
enum bank {
    BANK_REGISTERS,
    BANK_CONSTANTS,
    BANK_COUNT
};

#define REGISTER_OPERAND(index) ((operand)(index) * BANK_COUNT + BANK_REGISTERS)
#define CONSTANT_OPERAND(index) ((operand)(index) * BANK_COUNT + BANK_CONSTANTS)

/* Registers that every function has. */
enum {
    ROW_SINK,       /* takes results that nobody wants, and fills unused operands */
    ROW_FRAME_BASE, /* the generic address of the function's local variables */
    ROW_CARRY,
    ROW_TEMPORARIES, /* pass values between the steps of one PTX instruction */
    ROW_DECLARED = ROW_TEMPORARIES + 32,
};

#define NO_OPERAND REGISTER_OPERAND(ROW_SINK)

struct warp;
struct instruction;

/*
 * Runs an instruction for some lanes and returns the next one. After a fault, or once it has
 * parked the lanes itself, it returns NULL.
 */
typedef const struct instruction *execute_fn(struct warp *warp,
                                             const struct instruction *instruction, uint32_t lanes);
/* Computes all lanes of a result, which may be one of the sources. */
typedef void compute_fn(uint64_t *result, const uint64_t *const *sources,
                        const struct instruction *instruction);
/* Finishes a warp-wide exchange for some lanes, once all its members have arrived. */
typedef void collect_fn(struct warp *warp, const struct instruction *instruction, uint32_t lanes);

struct instruction {
    execute_fn *execute;
    union {
        compute_fn *compute;
        collect_fn *collect;
    };
    operand guard;
    uint32_t guard_flip; /* ALL_LANES for "@!p" */
    struct width width;  /* of the type */
    uint32_t mode;       /* means what the opcode likes */
    operand base;        /* an address is (base + offset) & address_mask */
    operand in[MAX_VECTOR];
    operand out[MAX_VECTOR];
    uint64_t offset; /* for a branch, the distance to its target */
    uint64_t address_mask;
    enum space space;
    uint32_t count; /* of vector elements */
    const struct type *type;
    const struct type *source_type;
    void *detail; /* freed with the instruction */
};

/* Where an argument or a result of a call lies. */
struct slot {
    bool is_in_memory;
    operand place; /* a register, or an offset from the frame's base */
    uint32_t size;
};

struct function {
    struct function *next;
    const struct symbol *symbol;
    struct instruction *code; /* NULL until decoded */
    size_t code_length;
    struct row *constants;
    uint32_t register_count;
    uint32_t local_bytes;
    uint32_t variable_bytes; /* the first part of those, up to the end of the last .local */
    struct list slots;       /* the results, then the parameters */
    size_t result_count;
};

struct call {
    struct function *callee; /* NULL when it is indirect or built in */
    size_t result_count;
    size_t slot_count;
    struct slot slots[]; /* the results, then the arguments */
};

/* One activation of a function by some lanes of a warp. */
struct frame {
    struct frame *next_in_block;
    uint32_t lanes; /* that have not left it; 0 when it is free */
    const struct function *function;
    struct frame *caller;
    const struct instruction *call;
    uint32_t depth;
    uint32_t local_base;
    uint32_t local_end;
    struct row *registers;
    uint32_t register_capacity;
};

struct warp {
    struct row offered; /* to the other members of an exchange */
    struct row members;

    struct row *banks[BANK_COUNT];
    struct frame *frame;
    uint32_t active; /* the lanes that are running now */

    uint32_t live;
    uint32_t at_barrier;
    uint32_t at_exchange;
    uint32_t yielded;
    uint32_t impatience;
    const unsigned char *polled[RECENT_POLLS];
    uint32_t index;
    bool has_started;
    uint32_t arrived[BARRIER_COUNT];
    uint32_t waiting[BARRIER_COUNT];

    /* Where each lane that is not running will go on. */
    const struct instruction *parked_at[WARP_SIZE];
    struct frame *parked_in[WARP_SIZE];

    unsigned char *stacks;
    uint32_t stack_size; /* of one lane */
    struct block *block;
    struct grid *grid;
};

struct barrier {
    uint32_t arrived_warps;
    uint32_t expected_warps; /* 0 for all that have not exited */
    uint32_t votes;
    uint32_t true_votes;
};

struct block {
    struct warp warps[MAX_WARPS];
    struct barrier barriers[BARRIER_COUNT];
    uint32_t live_warps;
    uint32_t position[3];
    unsigned char *shared;
    size_t shared_capacity;
    struct frame *frames;
    struct block *next;
};

struct grid {
    struct ptx_kernel *kernel;
    const struct ptx_launch *launch;
    uint32_t threads_per_block;
    uint32_t warps_per_block;
    uint32_t dynamic_shared_base;
    size_t shared_bytes;
    struct ptx_region regions[CACHED_REGIONS];
    uint32_t regions_found;
    bool has_polled;
    bool has_failed;
    struct ptx_error *error;
};

static inline uint64_t *row(const struct warp *warp, operand place)
{
    return warp->banks[place % BANK_COUNT][place / BANK_COUNT].lanes;
}

static inline uint32_t predicate(const struct warp *warp, operand place)
{
    return (uint32_t)row(warp, place)[0];
}

static inline void write_predicate(struct warp *warp, operand place, uint32_t bits, uint32_t lanes)
{
    row(warp, place)[0] = (predicate(warp, place) & ~lanes) | (bits & lanes);
}

static inline void note_possible_poll(struct warp *warp, const struct instruction *instruction,
                                      const unsigned char *bytes)
{
    size_t slot = (size_t)(instruction - warp->frame->function->code) % RECENT_POLLS;
    if (warp->polled[slot] == bytes) {
        warp->impatience += IMPATIENCE_PER_POLL;
        warp->grid->has_polled = true;
    }
    warp->polled[slot] = bytes;
}

static inline void enter_frame(struct warp *warp, struct frame *frame)
{
    warp->frame = frame;
    warp->banks[BANK_REGISTERS] = frame->registers;
    warp->banks[BANK_CONSTANTS] = frame->function->constants;
}

#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define CLONED_FOR(feature) __attribute__((target_clones(feature, "default")))
#define INDEPENDENT_LANES _Pragma("GCC ivdep")
#else
#define CLONED_FOR(feature)
#define INDEPENDENT_LANES
#endif
#define VECTORISED CLONED_FOR("avx2")

/* Defines a compute_fn from an expression in the sources a, b, c and d, the width and the mode. */
#define LANEWISE_PLAIN(name, expression)                                                 \
    static void name(uint64_t *result, const uint64_t *const *sources,                   \
                     const struct instruction *instruction)                              \
    {                                                                                    \
        const uint64_t *rows[] = {sources[0], sources[1], sources[2], sources[3]};       \
        __attribute__((unused)) const struct width width = instruction->width;           \
        __attribute__((unused)) const uint64_t mode = instruction->mode;                 \
        INDEPENDENT_LANES                                                                \
        for (uint64_t lane = 0; lane < WARP_SIZE; lane++) {                              \
            __attribute__((unused)) const uint64_t a = rows[0][lane], b = rows[1][lane], \
                                                   c = rows[2][lane], d = rows[3][lane]; \
            result[lane] = (expression);                                                 \
        }                                                                                \
    }
/* The same, for what is common enough to earn a second copy with vector instructions. */
#define LANEWISE(name, expression) VECTORISED LANEWISE_PLAIN(name, expression)
#define LANEWISE_FUSED(name, expression) CLONED_FOR("fma") LANEWISE_PLAIN(name, expression)

/* warp.c */
execute_fn ptx_execute_compute;
void ptx_blend(uint64_t *target, const uint64_t *values, uint32_t lanes);
void ptx_park(struct warp *warp, uint32_t lanes, struct frame *frame,
              const struct instruction *instruction);
/* Runs until every lane has exited, waits or has yielded. */
void ptx_run_warp(struct warp *warp);
void ptx_exit_lanes(struct warp *warp, uint32_t lanes);
uint32_t ptx_thread_coordinate(const struct warp *warp, uint32_t lane, unsigned axis);
/* Ends the launch, adding the thread and the kernel to the message. Returns NULL. */
PRINTF_LIKE(4)
void *ptx_fault(struct warp *warp, uint32_t lane, enum ptx_status status, const char *format, ...);

/* call.c */
execute_fn ptx_execute_return;
/* Parks the lanes at the start of the function, or faults. */
struct frame *ptx_push_frame(struct warp *warp, const struct function *function,
                             struct frame *caller, uint32_t lanes);
unsigned char *ptx_slot_bytes(const struct warp *warp, const struct frame *frame,
                              const struct slot *slot, uint32_t lane);

/* builtins.c: NULL when the driver provides no function of that name and signature. */
execute_fn *ptx_builtin_named(struct text name, const struct call *call);

/* Both let lanes go on if what they wait for has happened. */
void ptx_release_barriers(struct warp *warp);
void ptx_release_exchanges(struct warp *warp);

/* memory.c */
struct access {
    enum space space;
    uint32_t size; /* a power of two, and the alignment required */
    bool reads;
    bool writes;
};

/* Checks one lane's access and returns its bytes, or faults. */
unsigned char *ptx_locate(struct warp *warp, uint32_t lane, uint64_t address, struct access access);
/* The same for each lane, at the instruction's address. */
bool ptx_locate_lanes(struct warp *warp, const struct instruction *instruction, uint32_t lanes,
                      struct access access, unsigned char **bytes);

#endif

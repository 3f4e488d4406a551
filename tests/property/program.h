/* A random CUDA program as a list of steps, each of which is one call. */
#ifndef TESTS_PROGRAM_H
#define TESTS_PROGRAM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MAX_STEPS = 64,
    DEVICES = 2,
    EVENTS_PER_DEVICE = 2,
    EVENTS = DEVICES * EVENTS_PER_DEVICE,
    ROW_WORDS = 4,
    WORDS = ROW_WORDS * ROW_WORDS
};

/* Each device has one stream in each role. */
enum role {
    LEGACY,
    OWN_OF_MAIN_THREAD,
    OWN_OF_SECOND_THREAD,
    BLOCKING_1,
    BLOCKING_2,
    NON_BLOCKING_1,
    NON_BLOCKING_2,
    ROLES
};

struct stream {
    int device;
    enum role role;
};

/* Each holds WORDS words. */
enum buffer {
    NEAR_1,
    NEAR_2,
    POOLED, /* by cudaMallocAsync, while the program has it allocated */
    FAR,
    MAPPED, /* by cuMemMap, at two addresses */
    PINNED,
    PAGEABLE,
    BUFFERS
};

/* Rows lie ROW_WORDS apart. One of no rows is no access. */
struct region {
    enum buffer buffer;
    int first;
    int width;
    int rows;
};

enum step_kind {
    COPY,
    BATCH_COPY,
    MEMSET,
    KERNEL,
    ALLOCATE,
    FREE,
    RECORD,
    WAIT,
    SYNC_EVENT,
    SYNC_STREAM,
    SYNC_DEVICE,
    QUERY_EVENT,
    QUERY_STREAM,
    REPLACE_EVENT, /* destroys it and creates another, which tends to get the same handle */
    REPLACE_STREAM,
};

struct step {
    enum step_kind kind;
    struct stream stream;
    int event;
    struct region source;
    struct region target;
    bool
        is_sync_form; /* cudaMemcpy, cudaMemset or cudaFree, with the legacy stream as its stream */
    bool is_on_second_thread;
    bool polls;     /* the query is repeated until it succeeds */
    bool succeeded; /* the query's answer, once the step has been performed */
};

struct program {
    struct step steps[MAX_STEPS];
    int count;
};

static inline bool is_on_host(enum buffer buffer)
{
    return buffer == PINNED || buffer == PAGEABLE;
}

static inline int device_of_buffer(enum buffer buffer)
{
    return buffer == FAR || buffer == MAPPED ? 1 : 0;
}

static inline bool is_same_stream(struct stream a, struct stream b)
{
    return a.device == b.device && a.role == b.role;
}

/* generate.c */
void generate(uint64_t seed, struct program *program);

/* oracle.c. For each step, the earlier steps that it races with, a bit for each. */
void find_races(const struct program *program, bool do_queries_order, uint64_t races[MAX_STEPS]);

/* perform.c */
void open_devices(void);
void reset_memory(void);
void perform(struct step *step, int index);
/* Waits for all work, and frees what the program left allocated. */
uint64_t finish_and_hash_memory(void);

#endif

/* Small helpers that every part uses. */
#ifndef GUARD_SUPPORT_H
#define GUARD_SUPPORT_H

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer) - offsetof(type, member)))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)
#define EXPORTED __attribute__((visibility("default")))

enum {
    DECIMAL = 10,
    HEXADECIMAL = 16,
    KIBIBYTE = 1 << 10,
    MEBIBYTE = 1 << 20,
    GIBIBYTE = 1 << 30,
    MILLISECONDS_PER_SECOND = 1000,
    MICROSECONDS_PER_SECOND = 1000000,
    NANOSECONDS_PER_SECOND = 1000000000,
    MICROSECONDS_PER_MILLISECOND = 1000,
    NANOSECONDS_PER_MILLISECOND = 1000000
};

/* Only the builds for tests check these. In a job, a broken one must not end the process. */
#ifndef CHECKS_INVARIANTS
#define CHECKS_INVARIANTS false
#endif
#define INVARIANT(condition) assert(!CHECKS_INVARIANTS || (condition))

/* Thread-local data that a signal handler can reach: the other models may call malloc. */
#define HANDLER_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

/*
 * A framework empties the caches and the branch predictor between any two calls, so an op costs
 * by the lines that it touches. What every op runs is laid out as one piece, with what few ops need
 * kept out of it, and the words that every op reads lie side by side.
 */
#define HOT_PATH __attribute__((hot, flatten, noinline))
#define SLOW_PATH __attribute__((cold, noinline))
#define READ_MOSTLY __attribute__((section(".data.read_mostly")))

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t hash_mix(uint64_t hash, uint64_t word)
{
    const int half_word = 32;
    hash = (hash ^ word) * GOLDEN_RATIO + 1;
    return hash ^ (hash >> half_word);
}

/* One of a power of two of slots. It spreads evenly spaced keys, such as addresses, evenly. */
static inline size_t hash_slot(uint64_t key, size_t slot_count)
{
    return key * GOLDEN_RATIO >> (__builtin_clzll(slot_count) + 1);
}

static inline uint64_t hash_string(uint64_t hash, const char *string)
{
    for (; *string != '\0'; string++) {
        hash = hash_mix(hash, (unsigned char)*string);
    }
    return hash;
}

#endif

#include "common/results/coverage.h"

#include <stdatomic.h>
#include <string.h>

static atomic_uint_fast64_t counts[COUNTER_COUNT];
static atomic_uint_fast64_t locked_counts[COUNTER_COUNT];
static _Atomic(const char *) unknown_ops[NAMED_UNKNOWN_OPS];

void coverage_add(enum counter counter, int64_t amount)
{
    atomic_fetch_add_explicit(&counts[counter], (uint64_t)amount, memory_order_relaxed);
}

void coverage_count_locked(enum counter counter)
{
    uint64_t count = atomic_load_explicit(&locked_counts[counter], memory_order_relaxed);
    atomic_store_explicit(&locked_counts[counter], count + 1, memory_order_relaxed);
}

struct coverage coverage_now(void)
{
    struct coverage coverage;
    for (int i = 0; i < COUNTER_COUNT; i++) {
        coverage.counts[i] = atomic_load_explicit(&counts[i], memory_order_relaxed) +
                             atomic_load_explicit(&locked_counts[i], memory_order_relaxed);
    }
    return coverage;
}

const char *coverage_field(enum counter counter)
{
#define COUNTER_FIELD(name, field) field,
    static const char *const FIELDS[] = {COVERAGE_COUNTERS(COUNTER_FIELD)};
    return FIELDS[counter];
}

void coverage_name_unknown_op(const char *name)
{
    for (size_t i = 0; i < NAMED_UNKNOWN_OPS; i++) {
        const char *known = unknown_ops[i];
        if ((known == NULL && atomic_compare_exchange_strong(&unknown_ops[i], &known, name)) ||
            strcmp(known, name) == 0) {
            return;
        }
    }
}

const char *coverage_unknown_op(size_t index)
{
    return index < NAMED_UNKNOWN_OPS ? unknown_ops[index] : NULL;
}

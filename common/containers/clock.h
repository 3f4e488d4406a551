/* Vector clocks: for each stream's lane, the last op that is known to come before. */
#ifndef GUARD_CLOCK_H
#define GUARD_CLOCK_H

#include "common/base/support.h"

/* From the weakest to the strongest. A query may succeed only because the GPU was quick. */
enum ordering {
    UNORDERED,
    ORDERED_FOR_REUSE,        /* by a query that only a framework's memory management knows of */
    ORDERED_FOR_PINNED_REUSE, /* the same, but the host may then write to the memory */
    ORDERED_BY_LUCK,          /* by a query that the job may have acted on */
    ORDERED_IN_PRACTICE,      /* by a host function, or a wait that the guard cannot be sure of */
    ORDERED,
};

/* A zeroed clock has seen nothing. */
struct clock {
    uint64_t *ticks;
    uint32_t size;
    uint32_t capacity;
};

/* An op's place on its stream. */
struct moment {
    uint32_t lane;
    uint64_t tick;
};

static inline struct moment clock_last(const struct clock *clock, uint32_t lane)
{
    return (struct moment){lane, lane < clock->size ? clock->ticks[lane] : 0};
}

static inline bool clock_has_passed(const struct clock *clock, struct moment moment)
{
    return clock_last(clock, moment.lane).tick >= moment.tick;
}

struct moment clock_tick(struct clock *clock, uint32_t lane);
void clock_set(struct clock *clock, struct moment moment);
void clock_join(struct clock *into, const struct clock *from);
void clock_free(struct clock *clock);

/* With room for every lane there can be, its storage never moves, so copies of it stay one clock.
 */
void clock_widen(struct clock *clock, uint32_t size);

/* It keeps its storage. */
static inline void clock_clear(struct clock *clock)
{
    clock->size = 0;
}

#endif

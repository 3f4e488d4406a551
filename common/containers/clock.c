#include "common/containers/clock.h"

#include <string.h>

#include "common/base/heap.h"

void clock_widen(struct clock *clock, uint32_t size)
{
    if (size > clock->capacity) {
        clock->ticks =
            heap_grow(clock->ticks, clock->size * sizeof(uint64_t), size * sizeof(uint64_t));
        clock->capacity = size;
    }
    memset(clock->ticks + clock->size, 0, (size - clock->size) * sizeof(uint64_t));
    clock->size = size;
}

struct moment clock_tick(struct clock *clock, uint32_t lane)
{
    if (lane >= clock->size) {
        clock_widen(clock, lane + 1);
    }
    return (struct moment){lane, ++clock->ticks[lane]};
}

void clock_set(struct clock *clock, struct moment moment)
{
    if (moment.lane >= clock->size) {
        clock_widen(clock, moment.lane + 1);
    }
    clock->ticks[moment.lane] = moment.tick;
}

void clock_join(struct clock *into, const struct clock *from)
{
    if (from->size > into->size) {
        clock_widen(into, from->size);
    }
    for (uint32_t lane = 0; lane < from->size; lane++) {
        into->ticks[lane] = max_u64(into->ticks[lane], from->ticks[lane]);
    }
}

void clock_free(struct clock *clock)
{
    heap_free(clock->ticks);
    *clock = (struct clock){0};
}

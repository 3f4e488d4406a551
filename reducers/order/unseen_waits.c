#include "reducers/order/unseen_waits.h"

#include "common/base/heap.h"

/* The open waits of one lane lie between these ticks. */
struct open_waits {
    uint32_t lane;
    uint64_t first;
    uint64_t last;
};

static struct open_waits *lanes;
static size_t lane_count;
static size_t lane_capacity;

void unseen_wait_open(struct moment wait)
{
    for (size_t i = 0; i < lane_count; i++) {
        if (lanes[i].lane == wait.lane) {
            lanes[i].last = wait.tick;
            return;
        }
    }
    lanes = heap_make_room(lanes, lane_count, &lane_capacity, sizeof(*lanes));
    lanes[lane_count++] = (struct open_waits){wait.lane, wait.tick, wait.tick};
}

uint64_t unseen_waits_before(const struct clock *clock)
{
    uint64_t digest = 0;
    for (size_t i = 0; i < lane_count; i++) {
        const struct open_waits *waits = &lanes[i];
        uint64_t reached = clock_last(clock, waits->lane).tick;
        if (reached >= waits->first) {
            digest += hash_mix(hash_mix(0, waits->lane), min_u64(reached, waits->last));
        }
    }
    return digest;
}

bool unseen_waits_close(const struct clock *work)
{
    bool has_closed = false;
    size_t kept = 0;
    for (size_t i = 0; i < lane_count; i++) {
        struct open_waits waits = lanes[i];
        uint64_t passed = clock_last(work, waits.lane).tick;
        has_closed = has_closed || passed >= waits.first;
        waits.first = max_u64(waits.first, passed + 1);
        if (waits.first <= waits.last) {
            lanes[kept++] = waits;
        }
    }
    lane_count = kept;
    return has_closed;
}

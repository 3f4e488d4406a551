#include "common/model/micro_batches.h"

#include <stdatomic.h>

#include "common/model/progress.h"

enum {
    KEPT_TURNS = 4096,
    NUMBER_BITS = 16,
    NUMBER_LIMIT = (1 << NUMBER_BITS) - 1
};

/* Each is the index of the first op, above the number that holds from there. */
static atomic_uint_fast64_t turns[KEPT_TURNS];
static atomic_uint_fast64_t turn_count;
static atomic_uint losses;
static atomic_bool has_accumulated;

static void add_turn(uint32_t number)
{
    turns[turn_count % KEPT_TURNS] =
        next_op_index() << NUMBER_BITS | (number <= NUMBER_LIMIT ? number : 0);
    turn_count++;
}

void micro_batches_note_backward(bool is_from_loss)
{
    add_turn(is_from_loss ? ++losses : 0);
    if (losses > 1) {
        has_accumulated = true;
    }
}

void micro_batches_begin_again(void)
{
    losses = 0;
    add_turn(0);
}

static uint32_t number_at(uint64_t index)
{
    uint64_t count = turn_count;
    for (uint64_t back = 1; back <= min_u64(count, KEPT_TURNS); back++) {
        uint64_t turn = turns[(count - back) % KEPT_TURNS];
        if (turn >> NUMBER_BITS <= index) {
            return turn & NUMBER_LIMIT;
        }
    }
    return 0;
}

uint32_t micro_batch_at(uint64_t index)
{
    return has_accumulated ? number_at(index) : 0;
}

uint32_t micro_batch_after(uint64_t index)
{
    uint32_t last = number_at(index);
    return last != 0 ? last + 1 : 0;
}

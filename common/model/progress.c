#include "common/model/progress.h"

#include <stdatomic.h>

static atomic_uint_fast64_t last_index;
static atomic_uint step;
static atomic_uint steps_by_hand;
static atomic_bool has_ended;

struct stamp stamp_at(struct place place)
{
    /* An optimizer may step from a hook, with the rest of the backward pass still to come. */
    bool can_begin_step =
        place.scope.phase != PHASE_OPTIMIZER && place.scope.phase != PHASE_BACKWARD;
    if (can_begin_step && has_ended && atomic_exchange(&has_ended, false)) {
        step++;
    }
    return (struct stamp){place, current_step(), ++last_index};
}

uint64_t count_ops(uint64_t count)
{
    return atomic_fetch_add(&last_index, count) + 1;
}

uint64_t next_op_index(void)
{
    return last_index + 1;
}

uint32_t current_step(void)
{
    return steps_are_by_hand() ? steps_by_hand : step;
}

void step_end(void)
{
    has_ended = true;
}

uint32_t step_count_by_hand(void)
{
    return ++steps_by_hand;
}

bool steps_are_by_hand(void)
{
    return steps_by_hand > 0;
}

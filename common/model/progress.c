#include "common/model/progress.h"

#include <stdatomic.h>

#include "common/model/micro_batches.h"

static atomic_uint_fast64_t last_index;
static atomic_uint step;
static atomic_uint numbered_step; /* the last whose number the job gave */
static atomic_bool has_ended;
static atomic_bool are_held;
static atomic_bool are_by_hand;

enum {
    KEPT_RENUMBERINGS = 1 << 16
};

struct renumbering {
    _Alignas(uint64_t) uint32_t counted;
    uint32_t number;
};

static _Atomic struct renumbering renumberings[KEPT_RENUMBERINGS];
static atomic_uint_fast64_t renumbering_count;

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
    return step;
}

void step_end(void)
{
    if (!are_held && !are_by_hand) {
        has_ended = true;
    }
}

void steps_hold(bool is_held)
{
    are_held = is_held;
}

uint32_t step_number(uint32_t counted)
{
    uint64_t count = renumbering_count;
    for (uint64_t back = 1; back <= min_u64(count, KEPT_RENUMBERINGS); back++) {
        struct renumbering from = renumberings[(count - back) % KEPT_RENUMBERINGS];
        if (from.counted <= counted) {
            return from.number + (counted - from.counted);
        }
    }
    return count <= KEPT_RENUMBERINGS ? counted : 0;
}

static void give_number(uint32_t counted, uint32_t number)
{
    if (step_number(counted) != number) {
        renumberings[renumbering_count % KEPT_RENUMBERINGS] = (struct renumbering){counted, number};
        renumbering_count++;
    }
}

/* Work since the last step's end, such as the job's set-up, belongs to the one that begins. */
static void begin_step(uint32_t number)
{
    bool was_ended = atomic_exchange(&has_ended, false);
    bool is_other = step == numbered_step && (step == 0 || step_number(step) != number);
    uint32_t counted = step + (was_ended || is_other);
    if (counted != step) {
        micro_batches_begin_again();
    }
    give_number(counted, number);
    step = numbered_step = counted;
}

void step_begin_as(uint32_t number)
{
    if (!are_by_hand) {
        begin_step(number);
    }
}

void step_renumber(uint32_t number)
{
    if (!are_by_hand) {
        numbered_step = step + has_ended;
        give_number(numbered_step, number);
    }
}

void step_shift(int32_t change)
{
    if (step != numbered_step) {
        give_number(step, step_number(step) + (uint32_t)change);
    }
}

void step_repeat(void)
{
    if (step != numbered_step) {
        give_number(step + 1, step_number(step));
    }
}

void step_count_by_hand(const uint32_t *number)
{
    uint32_t last = atomic_exchange(&are_by_hand, true) ? step_number(step) : 0;
    begin_step(number != NULL ? *number : last + 1);
}

bool steps_are_by_hand(void)
{
    return are_by_hand;
}

#include "reducers/sampling/watch.h"

#include <stdatomic.h>

#include "common/containers/table.h"
#include "common/results/coverage.h"
#include "reducers/findings/trace_queue.h"

enum {
    PERCENT = 100,
    PLACE_LIMIT = 4096,
    HALF_WORD = 32,
    CROSSINGS_IN_A_BURST = 256,
    OPS_PER_LOOK = 16,
};

static bool is_on;
static uint64_t period; /* ops from one sample to the next; 0 for no samples */
static struct table known_places;
static struct step_window asked_steps;

/* Signs come in late, so an alert is counted from the first op that is issued after one. */
static atomic_bool has_new_sign;
static _Atomic uint64_t alert_end_index;
static _Atomic uint32_t alert_last_step;

/* Threads that race for these cost no more than a look too many or too few. */
#define RELAXED(variable) atomic_load_explicit(&(variable), memory_order_relaxed)
#define SET_RELAXED(variable, value) atomic_store_explicit(&(variable), value, memory_order_relaxed)
static _Atomic(const char *) last_block;
static _Atomic int64_t crossings_paid_until = INT64_MIN; /* an op's index */
static atomic_int ops_to_look_at;
static atomic_bool has_new_gradients;

void watch_begin(uint32_t sampled_percent)
{
    is_on = true;
    period = sampled_percent > 0 ? WATCH_SAMPLE_OPS * PERCENT / sampled_percent : 0;
}

bool watch_is_on(void)
{
    return is_on;
}

void watch_turn_up(struct step_span span)
{
    step_window_set(&asked_steps, span);
}

/* Each period's sample lies a golden section further on, so no length of step can dodge it. */
static bool is_in_sample(uint64_t index)
{
    const uint32_t golden_section = 0x9e3779b9;
    if (period == 0) {
        return false;
    }
    uint32_t fraction = (uint32_t)(index / period) * golden_section;
    uint64_t start = (fraction * period) >> HALF_WORD;
    uint64_t position = index % period;
    uint64_t distance = position >= start ? position - start : position + period - start;
    return distance < WATCH_SAMPLE_OPS;
}

static bool is_on_alert(uint64_t index, uint32_t step)
{
    return index < alert_end_index && step <= alert_last_step;
}

static void raise_alert(uint64_t index, uint32_t step)
{
    if (!is_on_alert(index, step)) {
        coverage_add(WATCH_ALERTS, 1);
    }
    alert_last_step = step + WATCH_ALERT_STEPS;
    alert_end_index = index + (step != 0 ? WATCH_ALERT_OPS_AT_MOST : WATCH_ALERT_OPS_WITHOUT_STEPS);
}

static bool wants_every_op(uint64_t index, uint32_t step)
{
    if (!is_on) {
        return true;
    }
    if (has_new_sign && atomic_exchange(&has_new_sign, false)) {
        raise_alert(index, step);
    }
    return is_on_alert(index, step) || trace_wants(step) || step_window_has(&asked_steps, step);
}

bool watch_wants_scans(uint64_t index, uint32_t step)
{
    return wants_every_op(index, step) || is_in_sample(index);
}

bool watch_wants_whole_replay(uint64_t index, uint32_t step)
{
    return wants_every_op(index, step);
}

bool watch_wants_state(uint64_t index, uint32_t step)
{
    return wants_every_op(index, step) || (period != 0 && step % (period / WATCH_SAMPLE_OPS) == 0);
}

bool watch_wants_weights(uint64_t index, uint32_t step)
{
    return wants_every_op(index, step) || step % WATCH_STEPS_PER_WEIGHTS == 0;
}

/* What is not spent on one stretch of ops, such as the optimizer's, is saved for the next. */
static bool can_afford_crossing(int64_t index)
{
    int64_t paid = RELAXED(crossings_paid_until);
    int64_t earliest = index - (int64_t)CROSSINGS_IN_A_BURST * WATCH_OPS_PER_CROSSING;
    if (paid > index) {
        return false;
    }
    SET_RELAXED(crossings_paid_until, (paid > earliest ? paid : earliest) + WATCH_OPS_PER_CROSSING);
    return true;
}

static enum look look_in_model(uint64_t index, const char *block)
{
    if (block != RELAXED(last_block)) {
        SET_RELAXED(last_block, block);
        SET_RELAXED(ops_to_look_at, can_afford_crossing((int64_t)index) ? OPS_PER_LOOK : 0);
    }
    int left = RELAXED(ops_to_look_at);
    if (left == 0) {
        return LOOK_NONE;
    }
    SET_RELAXED(ops_to_look_at, left - 1);
    return LOOK_AT_CROSSING;
}

static bool multiplies_in_place(const char *operator_name)
{
    return operator_name != NULL && (strcmp(operator_name, "aten::mul_") == 0 ||
                                     strcmp(operator_name, "aten::_foreach_mul_") == 0);
}

enum look watch_choose_look(uint64_t index, const struct scope *scope)
{
    if (!is_on || scope->is_recomputed) {
        return LOOK_NONE;
    }
    if (scope->phase == PHASE_FORWARD || scope->phase == PHASE_BACKWARD) {
        SET_RELAXED(has_new_gradients, scope->phase == PHASE_BACKWARD);
        return look_in_model(index, block_of(scope));
    }
    if (RELAXED(has_new_gradients) && multiplies_in_place(scope->operator_name)) {
        SET_RELAXED(has_new_gradients, false);
        return LOOK_AT_GRADIENTS;
    }
    return LOOK_NONE;
}

unsigned watch_ops_left_in_look(void)
{
    return (unsigned)RELAXED(ops_to_look_at);
}

void watch_end_look(void)
{
    SET_RELAXED(ops_to_look_at, 0);
}

/* The layers of a model share their lines, and so are one place. */
bool watch_note_sign(enum sign sign, const struct op_label *op)
{
    if (!is_on) {
        return false;
    }
    uint64_t place = hash_string(hash_mix(op->site->digest, sign), op->name);
    if (known_places.count >= PLACE_LIMIT || table_get(&known_places, place) != NULL) {
        return false;
    }
    table_put(&known_places, place, &known_places);
    has_new_sign = true;
    return true;
}

void watch_note_harm(void)
{
    has_new_sign = true;
}

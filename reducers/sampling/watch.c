#include "reducers/sampling/watch.h"

#include <stdatomic.h>

#include "common/containers/table.h"
#include "common/results/coverage.h"
#include "reducers/findings/trace_queue.h"

enum {
    PERCENT = 100,
    PLACE_LIMIT = 4096,
    HALF_WORD = 32
};

static bool is_on;
static uint64_t period; /* ops from one sample to the next; 0 for no samples */
static struct table known_places;
static struct step_window asked_steps;

/* Signs come in late, so an alert is counted from the first op that is issued after one. */
static atomic_bool has_new_sign;
static _Atomic uint64_t alert_end_index;
static _Atomic uint32_t alert_last_step;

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

#include "reducers/provenance/spoilt_steps.h"

#include "reducers/sampling/watch.h"

static bool has_ruined_step;
static uint32_t ruined_step;
static uint64_t ruin_index;

/* The latest run of steps that were not clean. */
static uint32_t first_spoilt_step;
static uint32_t last_spoilt_step;

void step_spoil(uint32_t step)
{
    watch_note_harm();
    if (first_spoilt_step == 0 || step > last_spoilt_step + 1) {
        first_spoilt_step = step;
    }
    last_spoilt_step = (uint32_t)max_u64(step, last_spoilt_step);
}

void step_ruin(const struct harm *harm)
{
    has_ruined_step = true;
    ruined_step = harm->op.step;
    ruin_index = harm->index;
}

bool any_step_is_ruined(void)
{
    return has_ruined_step;
}

static bool step_is_ruined(uint32_t step)
{
    return has_ruined_step && step == ruined_step;
}

/* Evaluation has no steps, and a later batch of it owes nothing to a bad loss. */
static bool is_of_later_batch(const struct origin *origin)
{
    return origin->producer.index > ruin_index &&
           origin->producer.label.scope.phase <= PHASE_FORWARD &&
           origin->producer.cause == CAUSE_COMPUTED;
}

bool origin_follows_ruin(const struct origin *origin)
{
    return step_is_ruined(origin->producer.label.step) && !is_of_later_batch(origin);
}

bool harm_echoes_ruin(const struct origin *origin, const struct harm *harm)
{
    /* The way from the ruin to there was not scanned. */
    if (origin->producer.cause == CAUSE_UNSCANNED && step_is_ruined(origin->producer.label.step) &&
        ruined_step < harm->op.step) {
        return true;
    }
    return step_is_ruined(harm->op.step) && !is_of_later_batch(origin) &&
           (harm->sink != SINK_LOSS || harm->as == BAD_INF);
}

uint32_t last_clean_step_before(uint32_t step)
{
    if (first_spoilt_step != 0 && first_spoilt_step <= step && step <= last_spoilt_step + 1) {
        step = first_spoilt_step;
    }
    return step > 0 ? step - 1 : 0;
}

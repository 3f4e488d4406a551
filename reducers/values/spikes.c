#include "reducers/values/spikes.h"

#include <math.h>

#include "common/results/vitals.h"
#include "reducers/findings/finding_access.h"
#include "reducers/provenance/value_finding.h"
#include "reducers/sampling/watch.h"
#include "reducers/values/recent_range.h"

enum {
    KIND_LIMIT = 16,
    STEPS_OF_ONE_SPIKE = 20 /* it may go on rising, or show in another loss */
};

struct history {
    uint64_t kind;
    uint32_t last_step;
    struct recent_range ranges[GAUGE_COUNT];
};

static struct history histories[KIND_LIMIT];
static uint32_t last_spike_step;

static struct history *history_of(const struct update *update)
{
    struct history *oldest = histories;
    for (struct history *history = histories; history < histories + KIND_LIMIT; history++) {
        if (history->kind == update->kind && history->last_step != 0) {
            return history;
        }
        oldest = history->last_step < oldest->last_step ? history : oldest;
    }
    *oldest = (struct history){.kind = update->kind};
    return oldest;
}

/* A loss that has jumped makes the gradients jump, and owes nothing to them. */
static const struct departure *beginning_of(const struct update *update, bool is_in_loss)
{
    const struct departure *first =
        update->forward.abs_max.has_jumped || is_in_loss ? &update->forward : &update->backward;
    return first->abs_max.has_jumped ? first : NULL;
}

static void report(const struct update *update, struct spike_evidence evidence)
{
    bool is_in_loss = evidence.gauges[GAUGE_LOSS].has_jumped;
    const struct op_label *gauge =
        &update->readings[is_in_loss ? GAUGE_LOSS : GAUGE_GRADIENT_NORM].op;
    const struct departure *beginning = beginning_of(update, is_in_loss);
    const struct op_label *place = beginning != NULL ? &beginning->op : gauge;
    struct finding *finding = value_finding_open(SPIKE, SEVERITY_WARNING, key_of_op(place), place);
    if (finding == NULL) {
        return;
    }
    if (beginning != NULL) {
        evidence.abs_max = beginning->abs_max;
        evidence.rise = beginning->rise;
        finding_add_op(finding, "rose", &beginning->op);
    }
    struct finding_access *end =
        finding_add_host_action(finding, "reached", gauge->name, gauge->site);
    end->actor = ACTOR_NONE;
    end->scope.region = gauge->scope.region;
    finding->evidence = (struct evidence){TOPIC_SPIKE, .spike = evidence};
    finding_publish(finding);
}

bool spikes_judge(const struct update *update)
{
    struct history *history = history_of(update);
    history->last_step = update->step;
    struct spike_evidence evidence = {.is_watch_mode = watch_is_on()};
    bool is_spike = false;
    for (enum gauge gauge = 0; gauge < GAUGE_COUNT; gauge++) {
        const struct reading *reading = &update->readings[gauge];
        if (reading->is_known && isfinite(reading->value)) {
            evidence.gauges[gauge] =
                recent_range_add(&history->ranges[gauge], gauge, reading->value);
            is_spike = is_spike || evidence.gauges[gauge].has_jumped;
        }
    }
    if (!is_spike) {
        return false;
    }
    watch_note_harm();
    if (last_spike_step == 0 || update->step - last_spike_step > STEPS_OF_ONE_SPIKE) {
        vitals.spikes++;
        report(update, evidence);
    }
    last_spike_step = update->step;
    return true;
}

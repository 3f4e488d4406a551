#include "reducers/values/gauges.h"

#include <math.h>

#include "common/results/vitals.h"
#include "reducers/values/spikes.h"
#include "reducers/values/step_tally.h"

enum {
    OPEN_UPDATES = 16,
    /* One scaler may serve several optimizers, and tell its scale after the last has stepped. */
    UPDATES_FOR_FIRST_SCALE = 2,
    UPDATES_FOR_SCALE = 6,
};

struct open_update {
    struct update update; /* its loss is only the part that was not scaled */
    double scaled_loss;
    double scale; /* 0 until it is told */
    bool is_scale_its_own;
    bool has_unknown_loss;
};

/* Numbered from 0. Those from `closed_count` on are open. */
static struct open_update updates[OPEN_UPDATES];
static uint64_t update_count;
static uint64_t closed_count;

/* The first departures of the newest step. They serve all its updates. */
static struct departure forward;
static struct departure backward;

static double last_scale = 1;
static uint32_t last_scaled_step; /* 0 while there has been no scaler */

static struct open_update *update_at(uint64_t number)
{
    return &updates[number % OPEN_UPDATES];
}

static struct open_update *newest_update(void)
{
    return update_count > closed_count ? update_at(update_count - 1) : NULL;
}

static void publish(const struct update *update)
{
    bool is_spike = spikes_judge(update);
    struct course course = {0};
    for (enum gauge gauge = GAUGE_COUNT; gauge-- > 0;) {
        const struct reading *reading = &update->readings[gauge];
        if (reading->is_known) {
            double value = reading->value;
            vitals.gauges[gauge].value = value;
            vitals.gauges[gauge].step = update->step;
            course.site = reading->op.site;
            course.gauges[gauge] = (struct readings){isfinite(value) != 0, value, value, value};
        }
    }
    step_tally_note_course(update->step, &course, is_spike);
}

static void close_oldest(void)
{
    struct open_update *open = update_at(closed_count++);
    struct reading *readings = open->update.readings;
    readings[GAUGE_LOSS].value += open->scaled_loss / (open->scale != 0 ? open->scale : last_scale);
    readings[GAUGE_LOSS].is_known = readings[GAUGE_LOSS].is_known && !open->has_unknown_loss;
    if (readings[GAUGE_LOSS].is_known || readings[GAUGE_GRADIENT_NORM].is_known) {
        publish(&open->update);
    }
}

static bool oldest_awaits_scale(void)
{
    uint64_t waited = update_count - closed_count;
    if (last_scaled_step == 0) {
        return update_count < UPDATES_FOR_FIRST_SCALE;
    }
    return update_at(closed_count)->scale == 0 && waited < UPDATES_FOR_SCALE;
}

static struct open_update *begin_update(uint32_t step)
{
    while (closed_count < update_count && !oldest_awaits_scale()) {
        close_oldest();
    }
    struct open_update *open = update_at(update_count++);
    /* A scaler on the host may tell of a step before its scans are read. */
    *open = (struct open_update){.update.step = step,
                                 .scale = step <= last_scaled_step ? last_scale : 0};
    return open;
}

/* NULL if the step is not known, or a later one has begun. */
static struct open_update *update_for(uint32_t step, bool follows_optimizer)
{
    struct open_update *open = newest_update();
    if (step == 0 || (open != NULL && step < open->update.step)) {
        return NULL;
    }
    if (open == NULL || step > open->update.step ||
        (follows_optimizer && open->update.readings[GAUGE_LOSS].is_known)) {
        open = begin_update(step);
    }
    return open;
}

static void take_departures(struct update *update)
{
    if (forward.op.step == update->step) {
        update->forward = forward;
    }
    if (backward.op.step == update->step) {
        update->backward = backward;
    }
}

/* The checksum of one element is its bits, and so has the sign too. */
static bool read_number(const struct version *version, double *number)
{
    if (!version->has_result || version_element_count(version) != 1) {
        return false;
    }
    const struct scan_result *result = &version->result;
    if (result->first_bad != SCAN_NO_INDEX) {
        *number = result->nan_count > 0 ? NAN : result->negative_inf_count ? -INFINITY : INFINITY;
        return true;
    }
    double magnitude = float_magnitude(version->dtype, result->abs_max);
    *number = result->checksum == result->abs_max ? magnitude : -magnitude;
    return true;
}

static void note_loss(const struct pending_op *pending, const struct input *input)
{
    /* A reentrant checkpoint starts a pass within the pass. */
    if (input->group == ROOT_OF_DERIVATIVE || pending->label.scope.phase == PHASE_BACKWARD) {
        return;
    }
    struct open_update *open = update_for(
        pending->label.step, input->group == ROOT_AFTER_OPTIMIZER && input == pending->inputs);
    if (open == NULL) {
        return;
    }
    double number = 0;
    struct reading *loss = &open->update.readings[GAUGE_LOSS];
    open->has_unknown_loss = !read_number(input->version, &number) || open->has_unknown_loss;
    *(input->group == ROOT_AS_COMPUTED ? &loss->value : &open->scaled_loss) += number;
    loss->is_known = true;
    loss->op = pending->label;
    open->update.kind = hash_mix(open->update.kind, pending->label.site->digest);
    take_departures(&open->update);
}

/* Of several for one update, the largest stands for all. */
void gauges_note_gradient_norm(double norm, const struct op_label *op)
{
    struct open_update *open = update_for(op->step, false);
    struct reading *kept = open != NULL ? &open->update.readings[GAUGE_GRADIENT_NORM] : NULL;
    if (kept != NULL && (!kept->is_known || norm > kept->value || isnan(norm))) {
        *kept = (struct reading){true, norm, *op};
        take_departures(&open->update);
    }
}

/* Ops on different streams are judged out of order. */
static void note_departure(const struct departure *departure)
{
    struct departure *first = departure->op.scope.phase == PHASE_BACKWARD ? &backward : &forward;
    if (departure->op.step > first->op.step ||
        (departure->op.step == first->op.step && departure->index < first->index)) {
        *first = *departure;
    }
}

void gauges_note_op(const struct pending_op *pending)
{
    struct departure departure;
    double norm = 0;
    if (pending->reads_into == SINK_LOSS) {
        for (size_t i = 0; i < pending->input_count; i++) {
            note_loss(pending, &pending->inputs[i]);
        }
    } else if (pending->reads_into == SINK_GRADIENT_NORM) {
        if (pending->input_count == 1 && read_number(pending->inputs[0].version, &norm)) {
            gauges_note_gradient_norm(norm, &pending->label);
        }
    } else if (op_ranges_add(pending, &departure)) {
        note_departure(&departure);
    }
}

void gauges_note_crossing(struct crossing crossing)
{
    struct departure departure;
    if (op_ranges_add_crossing(crossing, &departure)) {
        note_departure(&departure);
    }
}

void gauges_note_loss_scale(double scale, uint32_t step)
{
    /* Without fp16 a framework tells of a scale of 1, and may do so far ahead of the GPU. */
    if (scale == 1 && last_scaled_step == 0) {
        return;
    }
    struct open_update *newest = newest_update();
    /* If two scalers tell in a row, nothing says which loss each has scaled. */
    bool is_rival = newest != NULL && newest->is_scale_its_own && step == last_scaled_step;
    for (uint64_t number = closed_count; number < update_count; number++) {
        struct open_update *open = update_at(number);
        if (is_rival) {
            open->has_unknown_loss = open->has_unknown_loss || open->scale != scale;
        } else if (open->update.step == step ? !open->is_scale_its_own : open->scale == 0) {
            open->scale = scale;
            open->is_scale_its_own = true;
        }
    }
    last_scale = scale;
    last_scaled_step = step;
}

void gauges_flush(void)
{
    while (closed_count < update_count) {
        close_oldest();
    }
}

#include "reducers/values/gauges.h"

#include <math.h>

#include "common/results/vitals.h"
#include "reducers/values/spikes.h"
#include "reducers/values/step_tally.h"

/* One scaler may serve several optimizers, and tell its scale only after the last has stepped. */
enum {
    STEPS_FOR_FIRST_SCALE = 2,
    STEPS_FOR_SCALE = 6,
    OPEN_STEPS = 16
};

struct open_step {
    struct gauged_step gauged; /* its loss is only the part that was not scaled */
    double scaled_loss;
    double scale; /* 0 until it is told */
    bool has_unknown_loss;
};

static struct open_step open_steps[OPEN_STEPS];
static uint32_t last_closed;
static uint32_t last_opened;

static double last_scale = 1;
static uint32_t last_scaled_step;  /* 0 while there has been no scaler */
static uint32_t first_scaled_step; /* of those that share the last scale */

static struct open_step *slot_of(uint32_t step)
{
    return &open_steps[step % OPEN_STEPS];
}

static void publish(const struct gauged_step *step)
{
    bool is_spike = spikes_judge(step);
    struct course course = {0};
    for (enum gauge gauge = GAUGE_COUNT; gauge-- > 0;) {
        const struct reading *reading = &step->readings[gauge];
        if (reading->is_known) {
            double value = reading->value;
            vitals.gauges[gauge].value = value;
            vitals.gauges[gauge].step = step->step;
            course.site = reading->op.site;
            course.gauges[gauge] = (struct readings){isfinite(value) != 0, value, value, value};
        }
    }
    step_tally_note_course(step->step, &course, is_spike);
}

static void close_step(struct open_step *open)
{
    struct reading *readings = open->gauged.readings;
    readings[GAUGE_LOSS].value += open->scaled_loss / (open->scale != 0 ? open->scale : last_scale);
    readings[GAUGE_LOSS].is_known = readings[GAUGE_LOSS].is_known && !open->has_unknown_loss;
    if (readings[GAUGE_LOSS].is_known || readings[GAUGE_GRADIENT_NORM].is_known) {
        publish(&open->gauged);
    }
    *open = (struct open_step){0};
}

static void close_up_to(uint32_t step)
{
    while (last_closed < min_u64(step, last_opened)) {
        if (slot_of(++last_closed)->gauged.step != 0) {
            close_step(slot_of(last_closed));
        }
    }
    last_closed = (uint32_t)max_u64(last_closed, step);
}

/* NULL for a step that is over, or not known. */
static struct open_step *open_step_for(uint32_t step)
{
    if (step <= last_closed) {
        return NULL;
    }
    if (step - last_closed > OPEN_STEPS) {
        close_up_to(step - OPEN_STEPS);
    }
    last_opened = (uint32_t)max_u64(last_opened, step);
    slot_of(step)->gauged.step = step;
    return slot_of(step);
}

static bool awaits_scale(uint32_t step, uint32_t current)
{
    if (last_scaled_step == 0) {
        return vitals.gauges[GAUGE_LOSS].step == 0 && current - step < STEPS_FOR_FIRST_SCALE;
    }
    return step > last_scaled_step && current - step < STEPS_FOR_SCALE;
}

static struct open_step *open_step_for_reading(uint32_t step)
{
    struct open_step *open = open_step_for(step);
    while (open != NULL && last_closed + 1 < step && !awaits_scale(last_closed + 1, step)) {
        close_up_to(last_closed + 1);
    }
    return open;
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
    struct open_step *open = open_step_for_reading(pending->label.step);
    if (open == NULL) {
        return;
    }
    double number = 0;
    struct reading *loss = &open->gauged.readings[GAUGE_LOSS];
    open->has_unknown_loss = !read_number(input->version, &number) || open->has_unknown_loss;
    *(input->group == ROOT_OF_TRAINING ? &open->scaled_loss : &loss->value) += number;
    loss->is_known = true;
    loss->op = pending->label;
    open->gauged.kind = hash_mix(open->gauged.kind, pending->label.site->digest);
}

/* Of several in a step, the largest stands for all. */
void gauges_note_gradient_norm(double norm, const struct op_label *op)
{
    struct open_step *open = open_step_for_reading(op->step);
    struct reading *kept = open != NULL ? &open->gauged.readings[GAUGE_GRADIENT_NORM] : NULL;
    if (kept != NULL && (!kept->is_known || norm > kept->value || isnan(norm))) {
        *kept = (struct reading){true, norm, *op};
    }
}

/* Ops on different streams are judged out of order. */
static void note_departure(const struct departure *departure)
{
    struct open_step *open = open_step_for(departure->op.step);
    if (open == NULL) {
        return;
    }
    bool is_backward = departure->op.scope.phase == PHASE_BACKWARD;
    struct departure *first = is_backward ? &open->gauged.backward : &open->gauged.forward;
    if (!first->abs_max.has_jumped || departure->index < first->index) {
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

void gauges_note_loss_scale(double scale, uint32_t step)
{
    /* Without fp16 a framework tells of a scale of 1, and may do so far ahead of the GPU. */
    if ((scale == 1 && last_scaled_step == 0) || open_step_for(step) == NULL) {
        return;
    }
    if (step != last_scaled_step) {
        first_scaled_step = last_scaled_step + 1;
    }
    for (uint32_t each = step; each >= first_scaled_step && each > last_closed; each--) {
        struct open_step *open = open_step_for(each);
        /* Nothing tells which loss each of two scalers has scaled. */
        open->has_unknown_loss |= open->scale != 0 && open->scale != scale;
        open->scale = scale;
    }
    last_scale = scale;
    last_scaled_step = step;
}

void gauges_flush(void)
{
    close_up_to(last_opened);
}

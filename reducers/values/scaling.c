#include "reducers/values/scaling.h"

#include "common/model/progress.h"
#include "reducers/provenance/excuses.h"
#include "reducers/provenance/spoilt_steps.h"
#include "reducers/provenance/suspects.h"
#include "reducers/provenance/verdicts.h"
#include "reducers/values/gauges.h"
#include "reducers/values/step_tally.h"

/*
 * A healthy run may start with dozens of skips while the scale comes down from 2^32, so no count
 * alone tells. It is stuck once the scale enlarges nothing any more, or has stopped falling.
 */
enum {
    SKIPS_WITHOUT_SCALING = 4,
    SKIPS_AT_ONE_SCALE = 16,
    SCALER_LIMIT = 8
};

struct culprit {
    struct origin *origin;
    struct value_path *path;
    uint32_t step;
};

/* What the optimizer's ops read is in the gradients for sure; the backward pass is second best. */
static struct culprit in_optimizer;
static struct culprit in_backward;

/* Of the steps that one scaler has skipped in a row. A GAN may have two. */
struct run {
    uint64_t scaler;
    uint32_t skips;
    uint32_t skips_at_scale;
    double scale;
    bool is_reported;
};

static struct run runs[SCALER_LIMIT];

static struct run *run_of(uint64_t scaler)
{
    struct run *shortest = runs;
    for (struct run *run = runs; run < runs + SCALER_LIMIT; run++) {
        if (run->scaler == scaler) {
            return run;
        }
        shortest = run->skips < shortest->skips ? run : shortest;
    }
    *shortest = (struct run){.scaler = scaler};
    return shortest;
}

static void dismiss(struct culprit *culprit)
{
    origin_release(culprit->origin);
    path_release(culprit->path);
    *culprit = (struct culprit){0};
}

void scaling_note_bad_value(struct origin *origin, struct value_path *path,
                            const struct op_label *op)
{
    enum phase phase = op->scope.phase;
    if (origin == NULL || origin->producer.cause == CAUSE_UNWRITTEN ||
        (phase != PHASE_BACKWARD && phase != PHASE_OPTIMIZER)) {
        return;
    }
    struct culprit *culprit = phase == PHASE_OPTIMIZER ? &in_optimizer : &in_backward;
    if (culprit->step != op->step || origin_to_blame(culprit->origin, origin) == origin) {
        struct culprit held = {origin_hold(origin), path_hold(path), op->step};
        dismiss(culprit);
        *culprit = held;
    }
}

static bool is_stuck(const struct run *run, struct scaler_step step)
{
    return step.is_last || run->skips_at_scale >= SKIPS_AT_ONE_SCALE ||
           (run->skips >= SKIPS_WITHOUT_SCALING && step.scale <= 1);
}

/* A framework may skip bad gradients with no loss scale too, and then nothing explains them. */
static bool blame_for_skip(const struct culprit *culprit, const struct op_label *op)
{
    struct origin *origin = culprit->origin;
    if (origin == NULL || culprit->step != op->step) {
        return false;
    }
    origin_reaches(origin, (struct harm){.sink = SINK_LOSS_SCALER,
                                         .as = origin->became_nan ? BAD_NAN : origin->badness,
                                         .op = *op,
                                         .index = next_op_index() - 1,
                                         .path = culprit->path});
    return origin->is_error;
}

static void note_skip(struct scaler_step step, const struct op_label *op)
{
    struct run *run = run_of(step.scaler);
    step_tally_note_skip(op->step);
    run->skips++;
    run->skips_at_scale = step.scale < run->scale ? 1 : run->skips_at_scale + 1;
    run->scale = step.scale;
    const struct culprit *culprit = in_optimizer.origin != NULL ? &in_optimizer : &in_backward;
    step_spoil(culprit->origin != NULL ? culprit->step : op->step);
    if (is_stuck(run, step) && !run->is_reported) {
        run->is_reported = true;
        origin_stalls_scaler(culprit->origin, (struct harm){.sink = SINK_LOSS_SCALER,
                                                            .op = *op,
                                                            .path = culprit->path,
                                                            .skipped_steps = run->skips,
                                                            .loss_scale = step.scale});
    } else if (step.scale == 1 && !blame_for_skip(&in_optimizer, op)) {
        /* What this rank made may lie in another's shard, and have come back only as a norm. */
        blame_for_skip(&in_backward, op);
    }
}

void scaling_note_step(struct scaler_step step, const struct op_label *op)
{
    gauges_note_loss_scale(step.scale, op->step);
    if (step.scale != 1) {
        excuses_note_loss_scaler();
        suspects_note_scaler_step();
    }
    if (step.is_skipped) {
        note_skip(step, op);
    } else {
        *run_of(step.scaler) = (struct run){0};
    }
    /* What this step has left may be for another scaler, which has yet to speak. */
    if (step.is_skipped || max_u64(in_optimizer.step, in_backward.step) < op->step) {
        scaling_flush();
    }
}

void scaling_note_step_from(const struct pending_op *pending)
{
    struct scaler_step step = {0};
    for (size_t i = 0; i < pending->input_count; i++) {
        const struct version *version = pending->inputs[i].version;
        if (!version->has_result) {
            return;
        }
        double number = float_magnitude(version->dtype, version->result.abs_max);
        if (i == 0) {
            step.scaler = pending->inputs[i].group;
            step.scale = number;
        } else if (number != 0) {
            step.is_skipped = true;
        }
    }
    if (pending->input_count > 1) {
        scaling_note_step(step, &pending->label);
    }
}

void scaling_flush(void)
{
    dismiss(&in_optimizer);
    dismiss(&in_backward);
}

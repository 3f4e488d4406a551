#include "reducers/provenance/severity.h"

#include "reducers/provenance/bad_value.h"
#include "reducers/sampling/watch.h"

static enum job_kind job_kind;

/* Once the loss or the weights are bad, whatever else goes bad in that step is an echo. */
static bool has_ruined_step;
static uint32_t ruined_step;

/* The latest run of steps that were not clean. */
static uint32_t first_spoilt_step;
static uint32_t last_spoilt_step;

void origins_spoil_step(uint32_t step)
{
    watch_note_harm();
    if (first_spoilt_step == 0 || step > last_spoilt_step + 1) {
        first_spoilt_step = step;
    }
    last_spoilt_step = (uint32_t)max_u64(step, last_spoilt_step);
}

uint32_t last_clean_step_before(uint32_t step)
{
    if (first_spoilt_step != 0 && first_spoilt_step <= step && step <= last_spoilt_step + 1) {
        step = first_spoilt_step;
    }
    return step > 0 ? step - 1 : 0;
}

void origins_learn_job_kind(enum job_kind learnt)
{
    job_kind = learnt > job_kind ? learnt : job_kind;
}

static void report(struct origin *origin, enum severity severity, struct harm harm)
{
    if (origin->is_error || (origin->is_reported && severity != SEVERITY_ERROR)) {
        return;
    }
    origin->is_reported = true;
    origin->is_error = severity == SEVERITY_ERROR;
    bad_value_report(origin, severity, harm);
}

void origin_computes_nan(struct origin *origin, const struct op_label *op,
                         const struct value_path *path)
{
    if (origin->badness == BAD_INF && !origin->became_nan) {
        origin->became_nan = true;
        origin->nan_producer = *op;
    }
    if (job_kind == JOB_PLAIN_CUDA && origin->producer.cause == CAUSE_COMPUTED) {
        report(origin, SEVERITY_ERROR, (struct harm){.as = BAD_NAN, .op = op, .path = path});
    }
}

static bool echoes_ruin(const struct origin *origin, struct harm harm)
{
    if (!has_ruined_step) {
        return false;
    }
    /* The way from the ruin to there was not scanned. */
    if (origin->producer.cause == CAUSE_UNSCANNED && origin->producer.label.step == ruined_step &&
        ruined_step < harm.op->step) {
        return true;
    }
    return ruined_step == harm.op->step && (harm.sink != SINK_LOSS || harm.as == BAD_INF);
}

static void ruin_step(struct origin *origin, struct harm harm)
{
    bool is_echo = echoes_ruin(origin, harm);
    origins_spoil_step(harm.op->step);
    if (!origin_is_silenced(origin)) {
        has_ruined_step = true;
        ruined_step = harm.op->step;
    }
    if (!is_echo) {
        report(origin, SEVERITY_ERROR, harm);
    }
    origin->is_reported = true;
    origin->is_error = true;
}

/* Where nothing says what the loss and the weights are, leaving the GPU is the harm. */
static void leave_device(struct origin *origin, struct harm harm)
{
    enum cause cause = origin->producer.cause;
    if (!origin_is_accident(origin) || cause == CAUSE_RECEIVED) {
        return;
    }
    /* What was put there and read straight back, or sent as a bound, is the program's own affair.
     */
    bool was_put_there = cause == CAUSE_UPLOADED || cause == CAUSE_FILLED;
    if (was_put_there && (harm.sink == SINK_HOST || harm.as == BAD_INF)) {
        return;
    }
    if (job_kind == JOB_PLAIN_CUDA) {
        report(origin, cause == CAUSE_REDUCED ? SEVERITY_WARNING : SEVERITY_ERROR, harm);
    } else if (job_kind < JOB_TRAINING && harm.sink == SINK_HOST && harm.as == BAD_NAN) {
        report(origin, job_kind == JOB_WITHOUT_LOSS ? SEVERITY_ERROR : SEVERITY_WARNING, harm);
    }
}

/*
 * Flat weight buffers carry garbage as padding, which travels through the host, other ranks and
 * unknown kernels. A real weight that went bad in those ways shows in the next loss.
 */
static bool may_be_padding(const struct origin *origin)
{
    enum cause cause = origin->producer.cause;
    return origin->has_crossed_gap ||
           (cause != CAUSE_COMPUTED && cause != CAUSE_CORRUPTED && cause != CAUSE_RACED);
}

/* Under a loss scaler these reach the loss in healthy training. The weights will tell. */
static bool may_be_skipped(struct origin *origin, struct harm harm)
{
    if (origin->is_scaled_number && harm.as == BAD_INF) {
        return true;
    }
    /* Watch mode has not seen whether it was one of these. The alert that follows will. */
    bool may_be_scaled = (origin->dtype == DTYPE_F16 && harm.as == BAD_INF) ||
                         origin->producer.follows_fp16_gradients;
    bool is_guess = origin->producer.cause == CAUSE_UNSCANNED || origin->has_crossed_gap;
    if (watch_is_on() && is_guess && may_be_scaled) {
        watch_note_harm();
        return true;
    }
    /* A gradient penalty puts scaled gradients into their own step's loss, once. */
    const struct op_label *born = &origin->producer.label;
    bool is_penalty = born->scope.phase == PHASE_BACKWARD && born->step == harm.op->step &&
                      origin_is_overflow(origin) && origin->dtype == DTYPE_F16 &&
                      !origin->was_excused;
    origin->was_excused = true;
    return is_penalty;
}

/* Logits start as the logarithm of a prior, which may be zero. If that matters, the loss shows it.
 */
static bool may_be_initial(const struct origin *origin, struct harm harm)
{
    return origin->producer.label.scope.phase == PHASE_NONE && origin->producer.label.step <= 1 &&
           origin_is_negative_inf(origin) && origin_is_overflow(origin) && harm.as == BAD_INF;
}

/* In the loss, or else in the weights or the optimizer's state. */
static bool is_excused(struct origin *origin, struct harm harm)
{
    if (harm.sink == SINK_LOSS) {
        return may_be_skipped(origin, harm);
    }
    return may_be_padding(origin) || may_be_initial(origin, harm);
}

void origin_reaches(struct origin *origin, struct harm harm)
{
    if (harm.op->scope.region.is_ignored) {
        return;
    }
    if (harm.sink == SINK_HOST || harm.sink == SINK_COLLECTIVE) {
        leave_device(origin, harm);
    } else if (harm.sink == SINK_CHECK && origin->is_error) {
        bad_value_report_known(origin, harm);
    } else if (harm.sink == SINK_CHECK) {
        report(origin, SEVERITY_ERROR, harm);
    } else if (!is_excused(origin, harm)) {
        ruin_step(origin, harm);
    }
}

void origin_stalls_scaler(struct origin *origin, struct harm harm)
{
    if (origin != NULL) {
        report(origin, SEVERITY_ERROR, harm);
    } else {
        bad_value_report_stall(harm);
    }
}

void origin_fades(const struct origin *origin)
{
    bool is_echo =
        origin->is_merged || (has_ruined_step && origin->producer.label.step == ruined_step);
    if (!origin->is_reported && !is_echo && origin->producer.cause >= CAUSE_UNSCANNED) {
        bad_value_report_harmless(origin);
    }
}

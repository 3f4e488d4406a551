#include "reducers/origin.h"

#include "common/heap.h"
#include "reducers/bad_value.h"

static enum insight insight;

/* Once the loss or the weights are bad, whatever else goes bad in that step is an echo. */
static bool has_ruined_step;
static uint32_t ruined_step;

/* The latest run of steps that were not clean. */
static uint32_t first_spoilt_step;
static uint32_t last_spoilt_step;

void origins_spoil_step(uint32_t step)
{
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

void origins_gain_insight(enum insight gained)
{
    insight = gained > insight ? gained : insight;
}

struct origin *origin_create(const struct value *value, enum badness badness)
{
    static uint64_t serial;
    struct origin *origin = HEAP_NEW(struct origin);
    origin->references = 1;
    origin->serial = ++serial;
    origin->maker = value->maker;
    origin->badness = badness;
    origin->dtype = value->dtype;
    origin->element_count = value_element_count(value);
    origin->result = value->result;
    origin->shape = value->shape;
    origin->buffer_site = value->buffer_site;
    origin->race = value->race;
    origin->frames = history_up_to(value->maker.index);
    return origin;
}

struct origin *origin_hold(struct origin *origin)
{
    if (origin != NULL) {
        origin->references++;
    }
    return origin;
}

void origin_release(struct origin *origin)
{
    if (origin == NULL || --origin->references > 0) {
        return;
    }
    bool is_echo =
        origin->is_merged || (has_ruined_step && origin->maker.label.step == ruined_step);
    if (!origin->is_reported && !is_echo && origin->maker.cause >= CAUSE_UNSCANNED) {
        bad_value_report_harmless(origin);
    }
    frames_free(origin->frames);
    heap_free(origin);
}

bool origin_is_overflow(const struct origin *origin)
{
    return origin->maker.cause == CAUSE_COMPUTED && origin->badness == BAD_INF;
}

bool origin_is_deliberate(const struct origin *origin)
{
    /* Masks are made of -inf; data from the host that holds +inf is more likely a bad batch. */
    bool is_negative = origin->result.inf_count == origin->result.negative_inf_count;
    return origin->badness == BAD_INF && (origin->maker.cause == CAUSE_FILLED ||
                                          (origin->maker.cause == CAUSE_UPLOADED && is_negative));
}

static bool is_accident(const struct origin *origin)
{
    return origin->maker.cause != CAUSE_UNWRITTEN && !origin_is_deliberate(origin);
}

struct origin *origin_to_blame(struct origin *a, struct origin *b)
{
    if (a == NULL || b == NULL) {
        return a != NULL ? a : b;
    }
    if (a->is_error != b->is_error) {
        return a->is_error ? a : b;
    }
    if (is_accident(a) != is_accident(b)) {
        return is_accident(a) ? a : b;
    }
    return a->serial < b->serial ? a : b;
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
                         const struct trail *trail)
{
    if (origin->badness == BAD_INF && !origin->became_nan) {
        origin->became_nan = true;
        origin->nan_maker = *op;
    }
    if (insight == INSIGHT_NONE && origin->maker.cause == CAUSE_COMPUTED) {
        report(origin, SEVERITY_ERROR, (struct harm){.as = BAD_NAN, .op = op, .trail = trail});
    }
}

static void ruin_step(struct origin *origin, struct harm harm)
{
    bool is_echo = has_ruined_step && ruined_step == harm.op->step &&
                   (harm.sink != SINK_LOSS || harm.as == BAD_INF);
    origins_spoil_step(harm.op->step);
    has_ruined_step = true;
    ruined_step = harm.op->step;
    if (!is_echo) {
        report(origin, SEVERITY_ERROR, harm);
    }
    origin->is_reported = true;
    origin->is_error = true;
}

/* Where nothing says what the loss and the weights are, leaving the GPU is the harm. */
static void leave_device(struct origin *origin, struct harm harm)
{
    enum cause cause = origin->maker.cause;
    if (!is_accident(origin) || cause == CAUSE_RECEIVED) {
        return;
    }
    /* What was put there and read straight back, or sent as a bound, is the program's own business.
     */
    bool was_put_there = cause == CAUSE_UPLOADED || cause == CAUSE_FILLED;
    if (was_put_there && (harm.sink == SINK_HOST || harm.as == BAD_INF)) {
        return;
    }
    if (insight == INSIGHT_NONE) {
        report(origin, cause == CAUSE_REDUCED ? SEVERITY_WARNING : SEVERITY_ERROR, harm);
    } else if (insight < INSIGHT_TRAINING && harm.sink == SINK_HOST && harm.as == BAD_NAN) {
        report(origin, insight == INSIGHT_COMPANION ? SEVERITY_ERROR : SEVERITY_WARNING, harm);
    }
}

/*
 * Flat weight buffers carry garbage as padding, which travels through the host, other ranks and
 * unknown kernels. A real weight that went bad in those ways shows in the next loss.
 */
static bool may_be_padding(const struct origin *origin)
{
    enum cause cause = origin->maker.cause;
    return cause != CAUSE_COMPUTED && cause != CAUSE_CORRUPTED && cause != CAUSE_RACED;
}

void origin_reaches(struct origin *origin, struct harm harm)
{
    /* An fp16 loss times its scale may be inf. Only the gradients show whether that matters. */
    bool is_scaled_loss = origin->is_scaled_number && harm.sink == SINK_LOSS && harm.as == BAD_INF;
    if (is_scaled_loss || harm.op->scope.region.is_ignored) {
        return;
    }
    if (harm.sink == SINK_HOST || harm.sink == SINK_COLLECTIVE) {
        leave_device(origin, harm);
    } else if (harm.sink == SINK_CHECK && origin->is_error) {
        bad_value_report_known(origin, harm);
    } else if (harm.sink == SINK_CHECK) {
        report(origin, SEVERITY_ERROR, harm);
    } else if (harm.sink == SINK_LOSS || !may_be_padding(origin)) {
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

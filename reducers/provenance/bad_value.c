#include "reducers/provenance/bad_value.h"

#include <inttypes.h>

#include "reducers/findings/finding_access.h"
#include "reducers/order/race.h"
#include "reducers/provenance/advice.h"
#include "reducers/provenance/value_finding.h"

#define STALL_KIND "stuck-loss-scaler"

static const char *const BADNESS_NAMES[] = {[BAD_NAN] = "NaN", [BAD_INF] = "inf"};

static const char *const SINK_NAMES[] = {
    [SINK_HOST] = "the host",
    [SINK_COLLECTIVE] = "a collective",
    [SINK_LOSS] = "the loss",
    [SINK_WEIGHTS] = "the weights",
    [SINK_OPTIMIZER_STATE] = "the optimizer's state",
};

/* The phrase stands between "NaN" or "inf" and the op's name. */
static const char *const PHRASES[] = {
    [CAUSE_UNWRITTEN] = "found in memory read by",
    [CAUSE_FILLED] = "filled in by",
    [CAUSE_RECEIVED] = "received by",
    [CAUSE_REDUCED] = "came out of",
    [CAUSE_UPLOADED] = "copied from the host by",
    [CAUSE_RACED] = "came out of a race in",
    [CAUSE_UNSCANNED] = "first seen at",
    [CAUSE_CORRUPTED] = "found in the output of",
    [CAUSE_COMPUTED] = "computed by",
};

static void describe_birth(struct finding *finding, const struct origin *origin)
{
    const struct scan_result *result = &origin->result;
    struct text buffer = TEXT_IN(finding->buffer);
    describe_tensor(&buffer, origin->dtype, &origin->shape, origin->element_count);
    text_add(&buffer, " with %" PRIu64 " inf and %" PRIu64 " NaN", result->inf_count,
             result->nan_count);
    if (origin->maker.cause == CAUSE_UNWRITTEN) {
        finding->buffer_site = origin->buffer_site;
    }
    finding->origin_key = origin_key(origin);
    finding->arrival = origin->arrival;
    finding->device = origin->maker.label.stream.device;
    finding->element = (struct finding_element){true, result->first_bad, origin->shape};

    struct finding_access *born = finding_add_op(finding, "born", &origin->maker.label);
    if (origin->maker.cause == CAUSE_COMPUTED && origin->input_abs_max > 0) {
        struct text detail = TEXT_IN(born->detail);
        text_add(&detail, "from inputs of abs max %.4g", origin->input_abs_max);
    }
    value_finding_set_frames(finding, frames_copy(origin->frames));
}

static void describe_harm(struct finding *finding, const struct origin *origin, struct harm harm)
{
    struct text message = TEXT_IN(finding->message);
    const char *op = origin->maker.label.name;
    if (origin_is_overflow(origin)) {
        text_add(&message, "%s overflow in %s", float_format_of(origin->dtype)->name, op);
    } else {
        text_add(&message, "%s %s %s", BADNESS_NAMES[origin->badness], PHRASES[origin->maker.cause],
                 op);
    }
    if (origin->became_nan) {
        finding_add_op(finding, "made NaN", &origin->nan_maker);
    }
    if (harm.sink != SINK_NONE) {
        finding_add_op(finding, "reached", harm.op);
    }
    if (harm.sink == SINK_LOSS_SCALER) {
        text_add(&message, " keeps the loss scaler skipping: %u steps in a row",
                 harm.skipped_steps);
        return;
    }
    if (harm.sink == SINK_CHECK) {
        text_add(&message, " reached the check '%s'", harm.op->name);
    } else if (harm.sink != SINK_NONE) {
        text_add(&message, " reached %s", SINK_NAMES[harm.sink]);
    }
    if (harm.as != origin->badness) {
        text_add(&message, harm.sink != SINK_NONE ? " as NaN" : " led to NaN");
    }
}

static void describe_race(struct finding *finding, const struct race *race)
{
    struct finding_access *earlier = finding_add_op(finding, "race of", &race->earlier);
    struct text detail = TEXT_IN(earlier->detail);
    text_add(&detail, "in the finding '%s'", race->kind);
    finding_add_op(finding, "against", &race->later);
}

static void describe_last_clean_step(struct finding *finding)
{
    finding->knows_last_clean_step = finding->step != 0;
    finding->last_clean_step = last_clean_step_before(finding->step);
}

void bad_value_report(const struct origin *origin, enum severity severity, struct harm harm)
{
    const struct op_label *maker = &origin->maker.label;
    const char *kind = harm.sink == SINK_LOSS_SCALER ? STALL_KIND : origin_kind(origin);
    struct finding *finding = value_finding_open(kind, severity, key_of_op(maker), maker);
    if (finding == NULL) {
        return;
    }
    describe_birth(finding, origin);
    describe_harm(finding, origin, harm);
    if (origin->race != NULL) {
        describe_race(finding, origin->race);
    }
    trail_describe(harm.trail, &finding->path);
    describe_last_clean_step(finding);
    struct text advice = TEXT_IN(finding->advice);
    advise_on(&advice, origin, harm);
    finding_publish(finding);
}

void bad_value_report_known(const struct origin *origin, struct harm harm)
{
    const struct op_label *maker = &origin->maker.label;
    uint64_t key = hash_string(key_of_op(maker), harm.op->name);
    struct finding *finding = value_finding_open("failed-check", SEVERITY_NOTE, key, maker);
    if (finding == NULL) {
        return;
    }
    describe_birth(finding, origin);
    describe_harm(finding, origin, harm);
    struct text advice = TEXT_IN(finding->advice);
    text_add(&advice, "Its origin has been reported as an error already.");
    finding_publish(finding);
}

void bad_value_report_stall(struct harm harm)
{
    struct finding *finding = value_finding_open(STALL_KIND, SEVERITY_ERROR, 0, harm.op);
    if (finding == NULL) {
        return;
    }
    struct text message = TEXT_IN(finding->message);
    text_add(&message, "the loss scaler has skipped %u steps in a row", harm.skipped_steps);
    struct text buffer = TEXT_IN(finding->buffer);
    text_add(&buffer, "the gradients");
    finding_add_op(finding, "reached", harm.op);
    describe_last_clean_step(finding);
    struct text advice = TEXT_IN(finding->advice);
    advise_on(&advice, NULL, harm);
    finding_publish(finding);
}

static bool is_overflowing_activation(const struct origin *origin)
{
    return origin_is_overflow(origin) && origin->dtype == DTYPE_F16 && !origin->is_scaled_number &&
           origin->maker.label.scope.phase == PHASE_FORWARD && !origin_is_deliberate(origin);
}

void bad_value_report_harmless(const struct origin *origin)
{
    /* Activations have a note of their own, or some routine inf would stand for them. */
    bool is_activation = is_overflowing_activation(origin);
    struct finding *finding =
        value_finding_open("harmless", SEVERITY_NOTE, is_activation, &origin->maker.label);
    if (finding == NULL) {
        return;
    }
    describe_birth(finding, origin);
    struct text message = TEXT_IN(finding->message);
    text_add(&message, "%s but was not seen to do harm; the first is shown",
             is_activation ? "an fp16 activation overflowed" : "inf or NaN appeared");
    struct text advice = TEXT_IN(finding->advice);
    if (is_activation) {
        text_add(&advice, "A clamp, as in T5, or a saturating function removed the inf. After a "
                          "clamp the result differs from that in bf16 or fp32.");
    } else {
        text_add(&advice, "Masks and a loss scaler's skipped steps do this in healthy training.");
    }
    finding_publish(finding);
}

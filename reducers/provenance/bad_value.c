#include "reducers/provenance/bad_value.h"

#include "reducers/findings/finding_access.h"
#include "reducers/order/race.h"
#include "reducers/provenance/crossings.h"
#include "reducers/provenance/spoilt_steps.h"
#include "reducers/provenance/value_finding.h"
#include "reducers/sampling/watch.h"

#define STALL_KIND "stuck-loss-scaler"

static void add_birth(struct finding *finding, enum topic topic, const struct origin *origin)
{
    const struct scan_result *result = &origin->result;
    finding->evidence = (struct evidence){
        .topic = topic,
        .tally = {.nans = result->nan_count, .infs = result->inf_count},
        .value = {.cause = origin->producer.cause,
                  .badness = origin->badness,
                  .input_abs_max = origin->input_abs_max,
                  .is_masked_softmax = origin->is_masked_softmax,
                  .rival = origin->rival,
                  .has_crossed_gap = origin->has_crossed_gap,
                  .is_watch_mode = watch_is_on()},
    };
    finding_set_tensor(finding, origin->dtype, origin->shape, origin->element_count);
    if (origin->producer.cause == CAUSE_UNWRITTEN) {
        finding->buffer_site = origin->buffer_site;
    }
    finding->origin_key = origin_key(origin);
    finding->arrival = origin->arrival;
    finding->device = origin->producer.label.stream.device;
    finding->element = (struct finding_element){true, result->first_bad, origin->shape};
    finding_add_op(finding, "born", &origin->producer.label);
}

/* The origin is NULL if none was seen. */
static void add_harm(struct finding *finding, const struct origin *origin, struct harm harm)
{
    struct value_evidence *value = &finding->evidence.value;
    value->sink = harm.sink;
    value->arrived_as = harm.as;
    value->sink_name = harm.op.name;
    value->skipped_steps = harm.skipped_steps;
    value->loss_scale = harm.loss_scale;
    value->precedes_failure = harm.precedes_failure;
    if (origin != NULL) {
        value_finding_set_frames(finding, frames_copy(origin->frames));
        circumstances_describe(origin, &harm, finding);
    }
    if (origin != NULL && origin->became_nan) {
        finding_add_op(finding, ROLE_MADE_NAN, &origin->nan_producer);
    } else if (origin != NULL && origin->circumstances.inf_maker.name != NULL) {
        finding_add_op(finding, ROLE_INF_FROM, &origin->circumstances.inf_maker);
    }
    if (harm.sink != SINK_NONE) {
        finding_add_op(finding, "reached", &harm.op);
    }
}

static void add_last_clean_step(struct finding *finding)
{
    finding->knows_last_clean_step = finding->step != 0;
    finding->last_clean_step = last_clean_step_before(finding->step);
}

/* The key stays that of the origin as it was seen, by which other ranks know it. */
static void add_placement(struct finding *finding, const struct origin *seen,
                          const struct placed_origin *placed)
{
    if (placed != NULL) {
        finding->origin_key = origin_key(seen);
        finding->placement = heap_copy(&placed->placement, sizeof(placed->placement));
    }
}

void bad_value_report(const struct origin *seen, enum severity severity, struct harm harm)
{
    const struct placed_origin *placed = place_origin(seen);
    const struct origin *origin = placed != NULL ? &placed->origin : seen;
    if (severity == SEVERITY_ERROR) {
        crossings_note_error();
    }
    const struct op_label *producer = &origin->producer.label;
    const char *kind = harm.sink == SINK_LOSS_SCALER ? STALL_KIND : origin_kind(origin);
    struct finding *finding = value_finding_open(kind, severity, key_of_op(producer), producer);
    if (finding == NULL) {
        return;
    }
    add_birth(finding, TOPIC_BAD_VALUE, origin);
    add_placement(finding, seen, placed);
    add_harm(finding, origin, harm);
    if (origin->race != NULL) {
        finding->fault = origin->race->fault;
        finding->evidence.value.race_kind = origin->race->kind;
        finding_add_op(finding, ROLE_RACE_OF, &origin->race->earlier);
        finding_add_op(finding, "against", &origin->race->later);
    }
    path_describe(harm.path, &finding->path);
    add_last_clean_step(finding);
    finding_publish(finding);
}

void bad_value_report_known(const struct origin *origin, struct harm harm)
{
    const struct op_label *producer = &origin->producer.label;
    uint64_t key = hash_string(key_of_op(producer), harm.op.name);
    struct finding *finding = value_finding_open("failed-check", SEVERITY_NOTE, key, producer);
    if (finding == NULL) {
        return;
    }
    add_birth(finding, TOPIC_FAILED_CHECK, origin);
    add_harm(finding, origin, harm);
    finding_publish(finding);
}

void bad_value_report_stall(struct harm harm)
{
    struct finding *finding = value_finding_open(STALL_KIND, SEVERITY_ERROR, 0, &harm.op);
    if (finding == NULL) {
        return;
    }
    finding->evidence.topic = TOPIC_UNEXPLAINED_STALL;
    add_harm(finding, NULL, harm);
    add_last_clean_step(finding);
    finding_publish(finding);
}

void bad_value_report_harmless(const struct origin *origin, enum excuse excuse)
{
    const struct origin *seen = origin;
    /* The layers of a model share their lines, and so one note. */
    uint64_t key = hash_mix(origin_key(origin), excuse);
    struct finding *finding =
        value_finding_open("harmless", SEVERITY_NOTE, key, &origin->producer.label);
    if (finding == NULL) {
        return;
    }
    const struct placed_origin *placed = origin_is_accident(seen) ? place_origin(seen) : NULL;
    origin = placed != NULL ? &placed->origin : seen;
    finding->step = origin->producer.label.step;
    add_birth(finding, TOPIC_HARMLESS, origin);
    add_placement(finding, seen, placed);
    finding->evidence.value.excuse = excuse;
    circumstances_describe(origin, &(struct harm){0}, finding);
    /* Under a loss scaler most lines of a model get a note, and their frames would fill the log. */
    if (excuse != EXCUSE_LOSS_SCALING) {
        value_finding_set_frames(finding, frames_copy(origin->frames));
    }
    finding_publish(finding);
}

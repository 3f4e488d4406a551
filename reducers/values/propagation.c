#include "reducers/values/propagation.h"

#include "reducers/collectives/collective_calls.h"
#include "reducers/collectives/weight_samples.h"
#include "reducers/order/disputes.h"
#include "reducers/provenance/dataflow.h"
#include "reducers/provenance/recent_ops.h"
#include "reducers/values/arrivals.h"
#include "reducers/values/attribution.h"
#include "reducers/values/exchanges.h"
#include "reducers/values/gauges.h"
#include "reducers/values/operator_roles.h"
#include "reducers/values/pending_ops.h"
#include "reducers/values/range_notes.h"
#include "reducers/values/scaling.h"
#include "reducers/values/step_tally.h"

/* Where a bad value came from, and by which way. */
struct taint {
    struct origin *origin;
    struct value_path *path;
};

/* What an op's inputs bring to it. */
struct inheritance {
    struct taint taints[BADNESS_COUNT];
    const struct race *race;
    bool has_positive_inf;
    bool has_unmeasured;
};

static uint64_t bad_count(const struct scan_result *result, enum badness badness)
{
    return badness == BAD_NAN ? result->nan_count : result->inf_count;
}

/* A slice that lies before or after all of a value's bad elements is clean. */
static bool may_be_bad(const struct input *input)
{
    const struct version *version = input->version;
    if (!version->has_result) {
        return true;
    }
    return version->result.first_bad != SCAN_NO_INDEX &&
           version_address_of(version, version->result.first_bad) < input->range.end &&
           version_address_of(version, version->result.last_bad) >= input->range.start;
}

static struct taint taint_of(const struct version *version, enum badness badness)
{
    return (struct taint){version->origins[badness], version->paths[badness]};
}

static struct taint taint_to_blame(struct taint a, struct taint b)
{
    bool is_a = origin_to_blame(a.origin, b.origin) == a.origin;
    struct origin *other = is_a ? b.origin : a.origin;
    if (other != NULL && a.origin != b.origin) {
        other->is_merged = true;
    }
    return is_a ? a : b;
}

static void inherit_from(struct inheritance *inherited, const struct input *input)
{
    const struct version *version = input->version;
    if (!version->has_result) {
        inherited->has_unmeasured = true;
    }
    if (inherited->race == NULL && input->is_exact) {
        inherited->race = version->race;
    }
    if (!version_is_tainted(version) || !may_be_bad(input)) {
        return;
    }
    for (enum badness badness = 0; badness < BADNESS_COUNT; badness++) {
        struct origin *origin = version->origins[badness];
        /* A guessed extent takes in padding that the op most likely never read. */
        if (origin == NULL || (!input->is_exact && origin->producer.cause == CAUSE_UNWRITTEN)) {
            continue;
        }
        /* A mask would be blamed for whatever went wrong after it. */
        if (input->is_remote && !origin->is_error && !origin_is_accident(origin)) {
            continue;
        }
        inherited->taints[badness] =
            taint_to_blame(inherited->taints[badness], taint_of(version, badness));
        if (badness == BAD_INF &&
            (!version->has_result ||
             version->result.inf_count > version->result.negative_inf_count)) {
            inherited->has_positive_inf = true;
        }
    }
}

/* Bad elements do not vanish from a buffer that is updated, so that one was only written. */
static bool was_overwritten(const struct pending_op *pending, const struct version *version)
{
    for (size_t i = 0; i < pending->output_count && version->has_result; i++) {
        const struct version *after = pending->outputs[i].version;
        if (pending->outputs[i].before == version && after->has_result) {
            return after->result.nan_count + after->result.inf_count <
                   version->result.nan_count + version->result.inf_count;
        }
    }
    return false;
}

static bool flows_into(const struct pending_op *pending, const struct input *input, uint32_t group)
{
    return (group == 0 || input->group == 0 || input->group == group) &&
           !was_overwritten(pending, input->version);
}

static struct inheritance inheritance_of(const struct pending_op *pending, uint32_t group)
{
    struct inheritance inherited = {.has_unmeasured = pending->has_unseen_inputs};
    for (size_t i = 0; i < pending->input_count; i++) {
        if (flows_into(pending, &pending->inputs[i], group)) {
            inherit_from(&inherited, &pending->inputs[i]);
        }
    }
    return inherited;
}

static double abs_max_of_inputs(const struct pending_op *pending, uint32_t group)
{
    double largest = 0;
    for (size_t i = 0; i < pending->input_count; i++) {
        const struct version *version = pending->inputs[i].version;
        if (version->has_result && flows_into(pending, &pending->inputs[i], group)) {
            double abs_max = float_magnitude(version->dtype, version->result.abs_max);
            largest = abs_max > largest ? abs_max : largest;
        }
    }
    return largest;
}

static bool is_masked_softmax(const struct pending_op *pending, const struct inheritance *inherited)
{
    return pending->effect == EFFECT_SOFTMAX && !inherited->has_positive_inf;
}

/* A mask explains -inf, or +inf once negated, but not both. A softmax negates nothing, and only
 * its logarithm has any inf. */
static bool outgrows_mask(const struct pending_op *pending, const struct inheritance *inherited,
                          const struct version *version)
{
    const struct scan_result *result = &version->result;
    if (pending->effect == EFFECT_SOFTMAX &&
        operator_role_in(&pending->label.scope) == OPERATOR_GIVES_PROBABILITIES) {
        return true;
    }
    bool gains_positive_inf = !inherited->has_positive_inf && version->has_result &&
                              result->inf_count > result->negative_inf_count;
    return origin_is_deliberate(inherited->taints[BAD_INF].origin) && gains_positive_inf &&
           (result->negative_inf_count > 0 || pending->effect == EFFECT_SOFTMAX);
}

static struct taint inherited_taint(const struct pending_op *pending,
                                    const struct inheritance *inherited,
                                    const struct version *version, enum badness badness)
{
    struct taint nan = inherited->taints[BAD_NAN];
    struct taint inf = inherited->taints[BAD_INF];
    if (badness == BAD_INF) {
        return inf.origin != NULL && outgrows_mask(pending, inherited, version) ? (struct taint){0}
                                                                                : inf;
    }
    /* An overflow answers for the NaN that it leads to. An inf that was meant does not. */
    if (inf.origin == NULL || is_masked_softmax(pending, inherited) ||
        pending_op_only_moves(pending) || origin_is_deliberate(inf.origin)) {
        return nan;
    }
    bool is_explained = nan.origin != NULL && nan.origin->producer.cause != CAUSE_UNWRITTEN;
    return is_explained ? nan : taint_to_blame(nan, inf);
}

/* Whether bad elements may all be old ones, in a part of the view that the op left alone. */
static bool may_be_left_over(const struct output *output, enum badness badness)
{
    const struct version *before = output->before;
    if (before == NULL || before->origins[badness] == NULL) {
        return false;
    }
    const struct scan_result *old = &before->result;
    const struct scan_result *new = &output->version->result;
    if (!before->has_result || old->checksum == new->checksum) {
        return true;
    }
    if (bad_count(new, badness) > bad_count(old, badness) ||
        bad_count(new, badness) == version_element_count(before)) {
        return false;
    }
    return new->first_bad == old->first_bad || new->last_bad == old->last_bad;
}

/*
 * A block often holds what the op is about to write: all NaN, or the same result from an earlier
 * run. So an output that equals its garbage is no proof against a fault in the inputs.
 */
static bool keeps_old_origin(const struct output *output, enum badness badness,
                             const struct origin *inherited)
{
    if (inherited == NULL) {
        return may_be_left_over(output, badness);
    }
    const struct origin *old =
        output_is_unchanged(output) ? output->before->origins[badness] : NULL;
    return old != NULL &&
           (old->producer.cause != CAUSE_UNWRITTEN || !origin_is_accident(inherited));
}

static bool is_scaled_number(const struct pending_op *pending, const struct origin *origin)
{
    for (size_t i = 0; i < pending->input_count; i++) {
        if (pending->inputs[i].operand_bytes !=
            float_format_of(pending->inputs[i].version->dtype)->size) {
            return false;
        }
    }
    return origin_is_overflow(origin) && origin->dtype == DTYPE_F16 && origin->element_count == 1 &&
           pending->label.scope.module == NULL &&
           operator_role_in(&pending->label.scope) != OPERATOR_IS_LOSS;
}

/* Returns references, or none. */
static struct taint taint_for(const struct pending_op *pending, const struct inheritance *inherited,
                              const struct output *output, enum badness badness)
{
    struct version *version = output->version;
    if (version->has_result && bad_count(&version->result, badness) == 0) {
        return (struct taint){0};
    }
    struct taint taint = inherited_taint(pending, inherited, version, badness);
    if (version->has_result && keeps_old_origin(output, badness, taint.origin)) {
        taint = taint_of(output->before, badness);
        return (struct taint){origin_hold(taint.origin), path_hold(taint.path)};
    }
    bool is_gap = !version->has_result && !pending_op_only_moves(pending);
    if (taint.origin != NULL && is_gap && !origin_crosses_gap(taint.origin)) {
        return (struct taint){0};
    }
    if (taint.origin != NULL) {
        bool is_op = pending->kind != PENDING_PROBE && !pending->is_bookkeeping;
        if (taint.origin->circumstances.awaits_use && version->has_result) {
            circumstances_note_heir(taint.origin, pending, output);
        }
        return (struct taint){origin_hold(taint.origin),
                              is_op
                                  ? path_extend(taint.path, &pending->label, traits_of_op(pending))
                                  : path_hold(taint.path)};
    }
    if (!version->has_result) {
        return taint;
    }
    struct origin *origin = origin_create(version, badness);
    if (version->producer.cause == CAUSE_RECEIVED || version->producer.cause == CAUSE_REDUCED) {
        origin->arrival = round_of_op(version->producer.index);
    }
    origin->input_abs_max =
        pending->kind == PENDING_OP ? abs_max_of_inputs(pending, output->group) : 0;
    enum operator_role role = operator_role_in(&origin->producer.label.scope);
    origin->is_exact_inf = origin_is_overflow(origin) &&
                           (role == OPERATOR_DIVIDES || role == OPERATOR_TAKES_LOGARITHM);
    /* Gradients have no padding. */
    origin->has_left_block = pending->is_outlined && scope_makes_gradients(&pending->label.scope);
    origin->is_probability = role == OPERATOR_GIVES_PROBABILITIES;
    circumstances_note_birth(origin, pending, output, inherited->taints[BAD_NAN].origin,
                             inherited->taints[BAD_INF].origin);
    origin->is_scaled_number = is_scaled_number(pending, origin);
    origin->is_masked_softmax =
        is_masked_softmax(pending, inherited) && inherited->taints[BAD_INF].origin != NULL;
    return (struct taint){
        origin, path_extend(NULL, &version->producer.label, traits_at_birth(pending, origin))};
}

/* Garbage and masks place no fault. */
static bool is_evidence(const struct version *version)
{
    for (enum badness badness = 0; badness < BADNESS_COUNT; badness++) {
        const struct origin *origin = version->origins[badness];
        if (origin != NULL && origin->producer.cause != CAUSE_UNWRITTEN &&
            !origin_is_deliberate(origin)) {
            return true;
        }
    }
    return !version_is_tainted(version);
}

/*
 * An outline does not show the softmax that would clear a mask, so there it counts as clean. One
 * whose making was not seen is known by being there in each replay.
 */
static void note_in_dataflow(const struct pending_op *pending, const struct version *version)
{
    const struct origin *inf = version->origins[BAD_INF];
    bool recurs_like_mask = version->result.nan_count == 0 && inf != NULL && inf->is_familiar &&
                            origin_is_negative_inf(inf) && version_element_count(version) > 1;
    if (pending->is_outlined && (recurs_like_mask || !is_evidence(version))) {
        dataflow_note_result(version->node, &(struct bad_elements){0});
    } else if (is_evidence(version)) {
        struct bad_elements found = bad_elements_of(version);
        dataflow_note_result(version->node, &found);
    }
}

static void judge_output(const struct pending_op *pending, const struct inheritance *inherited,
                         const struct output *output)
{
    INVARIANT(!output->version->is_judged);
    struct version *version = output->version;
    version->producer = producer_of(pending, output, inherited->has_unmeasured);
    version->race =
        pending->race != NULL && pending->race->is_certain ? pending->race : inherited->race;
    bool is_clean = version->has_result ? version->result.nan_count + version->result.inf_count == 0
                                        : inherited->taints[BAD_NAN].origin == NULL &&
                                              inherited->taints[BAD_INF].origin == NULL;
    for (enum badness badness = BADNESS_COUNT; !is_clean && badness-- > 0;) {
        struct taint taint = taint_for(pending, inherited, output, badness);
        version->origins[badness] = taint.origin;
        version->paths[badness] = taint.path;
        if (version->has_result) {
            scaling_note_bad_value(taint.origin, taint.path, &pending->label);
        }
    }
    if (version->node != 0 && version->has_result) {
        note_in_dataflow(pending, version);
    }
    note_rival_of_origins(pending, output);
    version->is_judged = true;
}

/* What was there before does not matter, if the kernel has since been seen to fill its outputs. */
static void forget_overwritten_garbage(struct pending_op *pending)
{
    if (pending->kernel_outputs == NULL || *pending->kernel_outputs != OUTPUTS_FILLED) {
        return;
    }
    for (size_t i = 0; i < pending->output_count; i++) {
        struct output *output = &pending->outputs[i];
        if (output->before != NULL && !output->before->is_written) {
            version_release(output->before);
            output->before = NULL;
        }
    }
}

bool propagate(struct pending_op *pending)
{
    forget_overwritten_garbage(pending);
    if (pending->reads_into == SINK_LOSS_SCALER) {
        scaling_note_step_from(pending);
        return false;
    }
    if (pending->reads_into == SINK_GRADIENT_NORM) {
        gauges_note_op(pending);
        return false;
    }
    if (pending->kind == PENDING_ALIAS && pending->output_count > 0) {
        const struct version *source = pending->inputs[0].version;
        version_complete(pending->outputs[0].version, source->has_result ? &source->result : NULL);
    }
    if (pending->race == NULL && disputes_exist()) {
        pending->race = race_that_overtook(pending);
    }
    bool is_kept =
        pending->kind != PENDING_PROBE && !pending->is_bookkeeping && recent_ops_add(pending);
    const struct race *exchanged =
        pending->effect == EFFECT_RECEIVE ? exchange_follow_race(pending) : NULL;
    struct inheritance inherited = {0};
    for (size_t i = 0; i < pending->output_count; i++) {
        if (i == 0 || pending->outputs[i].group != pending->outputs[i - 1].group) {
            inherited = inheritance_of(pending, pending->outputs[i].group);
            inherited.race = inherited.race != NULL ? inherited.race : exchanged;
        }
        judge_output(pending, &inherited, &pending->outputs[i]);
        if (pending->kind == PENDING_OP && !pending_op_only_moves(pending)) {
            note_range_of(pending, &pending->outputs[i]);
        }
    }
    arrivals_note(pending);
    step_tally_note(pending);
    gauges_note_op(pending);
    rounds_note_op(pending);
    weight_samples_note_op(pending);
    return is_kept;
}

#include "reducers/values/arrivals.h"

#include "reducers/provenance/excuses.h"
#include "reducers/provenance/suspects.h"
#include "reducers/provenance/verdicts.h"
#include "reducers/values/operator_roles.h"

enum {
    MOST_NORMS = 16 /* anything larger is a buffer, whose padding may be garbage */
};

/* The last ops that met bad gradients, or a bad norm that ranks had summed. */
static uint64_t last_heard_index;
static uint64_t last_silenced_index;

enum gradient_state arrivals_gradients_since(uint64_t index)
{
    if (last_heard_index >= index) {
        return GRADIENTS_BAD;
    }
    return last_silenced_index >= index ? GRADIENTS_SILENCED : GRADIENTS_UNSUSPECTED;
}

static void note_bad_gradients(const struct pending_op *pending, const struct version *version)
{
    for (enum badness badness = 0; badness < BADNESS_COUNT; badness++) {
        struct origin *origin = version->origins[badness];
        if (origin != NULL) {
            uint64_t *last = origin_is_silenced(origin) ? &last_silenced_index : &last_heard_index;
            *last = max_u64(*last, pending->index);
        }
    }
}

static bool does_arithmetic(const struct pending_op *pending)
{
    return pending->kind == PENDING_OP &&
           (pending->effect == EFFECT_COMPUTE || pending->effect == EFFECT_SOFTMAX);
}

static bool reads_gradients(const struct pending_op *pending)
{
    for (size_t i = 0; i < pending->input_count; i++) {
        if (scope_makes_gradients(&pending->inputs[i].version->producer.label.scope)) {
            return true;
        }
    }
    return false;
}

static bool is_in_model(const struct scope *scope)
{
    return (scope->phase == PHASE_FORWARD || scope->is_recomputed) &&
           (scope->module == NULL || !scope->module->is_aside);
}

static unsigned traits_in(const struct scope *scope, bool is_arithmetic)
{
    if (scope_makes_gradients(scope)) {
        return TRAIT_GRADIENT;
    }
    if (operator_role_in(scope) == OPERATOR_IS_LOSS) {
        return TRAIT_LOSS | TRAIT_MODEL;
    }
    /* Padding is cast and gathered in a forward pass, but not computed on. */
    if (!is_arithmetic) {
        return 0;
    }
    return is_in_model(scope) ? TRAIT_MODEL : TRAIT_RESULT;
}

unsigned traits_of_op(const struct pending_op *pending)
{
    return traits_in(&pending->label.scope, does_arithmetic(pending));
}

/* A norm that overflows stands for its gradients. A ratio of norms that are zero does not. */
unsigned traits_at_birth(const struct pending_op *pending, const struct origin *origin)
{
    const struct producer *producer = &origin->producer;
    enum phase phase = producer->label.scope.phase;
    bool is_of_gradients =
        phase == PHASE_OPTIMIZER || (phase == PHASE_NONE && reads_gradients(pending));
    bool is_ratio =
        producer->cause == CAUSE_COMPUTED && (origin->badness == BAD_NAN || origin->is_exact_inf);
    if (is_of_gradients && !is_ratio) {
        return TRAIT_GRADIENT;
    }
    return traits_in(&producer->label.scope, producer->cause >= CAUSE_UNSCANNED);
}

static bool is_surely_bad(const struct input *input)
{
    const struct version *version = input->version;
    return version->has_result && version->result.first_bad != SCAN_NO_INDEX &&
           (range_holds(input->range, version_address_of(version, version->result.first_bad)) ||
            range_holds(input->range, version_address_of(version, version->result.last_bad)));
}

static void arrive(const struct pending_op *pending, const struct version *version, enum sink sink)
{
    struct origin *nan = version->origins[BAD_NAN];
    for (enum badness badness = 0; badness < BADNESS_COUNT; badness++) {
        struct origin *origin = version->origins[badness];
        if (origin == NULL || (badness == BAD_INF && origin == nan)) {
            continue;
        }
        /* An error for a tensor's NaN speaks for its inf too. */
        if (badness == BAD_INF && nan != NULL && nan->is_error && !origin_is_silenced(nan)) {
            origin->is_merged = true;
            continue;
        }
        origin_reaches(
            origin,
            (struct harm){
                .sink = sink,
                .as = badness,
                .op = pending->label,
                .index = pending->index,
                .path = version->paths[badness],
                .is_one_number = version_element_count(version) == 1,
                .has_positive_inf = version->result.inf_count > version->result.negative_inf_count,
                .is_computed = version->producer.cause == CAUSE_COMPUTED,
                .has_finite = version->result.abs_min <= version->result.abs_max,
                .replacement =
                    version->was_replaced && sink == SINK_TEST ? REPLACED_IN_FULL : NOT_REPLACED,
            });
    }
}

static bool writes_only_finite(const struct pending_op *pending)
{
    for (size_t i = 0; i < pending->output_count; i++) {
        const struct version *version = pending->outputs[i].version;
        if (!version->has_result || version->result.first_bad != SCAN_NO_INDEX) {
            return false;
        }
    }
    return pending->output_count > 0;
}

/* 1 / (1 / 0) is exact, and 1 / exp(x) is as good as zero. */
static bool turns_overflow_into_zeros(const struct pending_op *pending, const struct version *input)
{
    const struct origin *inf = input->origins[BAD_INF];
    return operator_role_in(&pending->label.scope) >= OPERATOR_RAISES &&
           writes_only_finite(pending) && pending->outputs[0].version->result.zero_count > 0 &&
           inf != NULL && origin_is_overflow(inf) && !inf->is_exact_inf &&
           operator_role_in(&inf->producer.label.scope) != OPERATOR_EXPONENTIATES;
}

static enum sink sink_of(const struct pending_op *pending, const struct input *input)
{
    if (pending->reads_into != SINK_NONE || !input->is_sized) {
        return pending->reads_into;
    }
    /* Autograd's own formulas compare what the forward pass saved, to mask their gradients. */
    bool is_asked = pending->writes_integers && !pending->label.scope.has_forward_site;
    if (is_asked && operator_role_in(&pending->label.scope) == OPERATOR_CHOOSES) {
        return SINK_DECISION;
    }
    if (is_asked && pending->output_count == 0) {
        return pending_op_only_moves(pending) ? SINK_INTEGERS : SINK_TEST;
    }
    return turns_overflow_into_zeros(pending, input->version) ? SINK_DIVISOR : SINK_NONE;
}

/* To gather only the finite elements is as good as to replace the others. */
static enum replacement replacement_by(const struct pending_op *pending, const struct input *input)
{
    bool gathers = pending->effect == EFFECT_COPY;
    if (pending->kind != PENDING_OP || !(input->is_sized || gathers) ||
        !writes_only_finite(pending)) {
        return NOT_REPLACED;
    }
    if (gathers || version_element_count(pending->outputs[0].version) > 1) {
        return REPLACED_IN_FULL;
    }
    return version_element_count(input->version) > 1 ? SUMMED_UP : REPLACED_NUMBER;
}

static void note_input(const struct pending_op *pending, const struct input *input)
{
    if (operator_role_in(&pending->label.scope) == OPERATOR_UNSCALES) {
        excuses_note_loss_scaler();
    }
    enum sink sink = sink_of(pending, input);
    if (sink == SINK_GRADIENTS) {
        note_bad_gradients(pending, input->version);
    }
    if (sink != SINK_NONE) {
        arrive(pending, input->version, sink);
        return;
    }
    enum replacement replacement = replacement_by(pending, input);
    input->version->was_replaced |= replacement == REPLACED_IN_FULL;
    for (enum badness badness = 0; badness < BADNESS_COUNT; badness++) {
        if (replacement != NOT_REPLACED && input->version->origins[badness] != NULL) {
            suspects_note_replacement(input->version->origins[badness], replacement);
        }
    }
}

static void note_output(const struct pending_op *pending, const struct output *output)
{
    const struct version *version = output->version;
    struct origin *nan = version->origins[BAD_NAN];
    if (nan != NULL && nan->badness == BAD_INF && !nan->became_nan &&
        version->producer.cause == CAUSE_COMPUTED) {
        nan->became_nan = true;
        nan->nan_producer = pending->label;
        nan->circumstances.operands_of_nan = operand_facts_of(pending, output);
    }
    if (pending->effect == EFFECT_REDUCE && pending->label.scope.phase == PHASE_OPTIMIZER &&
        version_element_count(version) <= MOST_NORMS) {
        note_bad_gradients(pending, version);
    }
    arrive(pending, version, SINK_OUTPUT);
    if (version->is_module_buffer) {
        arrive(pending, version, SINK_BUFFERS);
    }
}

void arrivals_note(const struct pending_op *pending)
{
    for (size_t i = 0; i < pending->input_count; i++) {
        if (version_is_tainted(pending->inputs[i].version) && is_surely_bad(&pending->inputs[i])) {
            note_input(pending, &pending->inputs[i]);
        }
    }
    for (size_t i = 0; i < pending->output_count; i++) {
        const struct version *version = pending->outputs[i].version;
        if (version_is_tainted(version) && version->has_result) {
            note_output(pending, &pending->outputs[i]);
        }
        if (version->dtype == DTYPE_F16 && pending->label.scope.phase == PHASE_BACKWARD) {
            excuses_note_half_gradient();
        }
    }
    verdicts_follow(pending);
}

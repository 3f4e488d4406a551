#include "reducers/values/arrivals.h"

#include "reducers/provenance/excuses.h"
#include "reducers/provenance/suspects.h"
#include "reducers/provenance/verdicts.h"
#include "reducers/values/operator_roles.h"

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

unsigned traits_of_op(const struct pending_op *pending)
{
    const struct scope *scope = &pending->label.scope;
    if (scope_makes_gradients(scope) || scope->phase == PHASE_OPTIMIZER ||
        (scope->phase == PHASE_NONE && reads_gradients(pending))) {
        return TRAIT_GRADIENT;
    }
    if (operator_role_in(scope) == OPERATOR_IS_LOSS) {
        return TRAIT_LOSS | TRAIT_MODEL;
    }
    /* Padding is cast and gathered in a forward pass, but not computed on. */
    if (!does_arithmetic(pending)) {
        return 0;
    }
    return scope->phase != PHASE_NONE ? TRAIT_MODEL : TRAIT_RESULT;
}

/* The op that a scan blames may lie before the one that is being judged. */
unsigned traits_at_birth(const struct pending_op *pending, const struct origin *origin)
{
    struct pending_op producer = *pending;
    producer.label = origin->producer.label;
    if (origin->producer.cause >= CAUSE_UNSCANNED) {
        producer.kind = PENDING_OP;
        producer.effect = EFFECT_COMPUTE;
    }
    return traits_of_op(&producer);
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
        origin_reaches(origin, (struct harm){
                                   .sink = sink,
                                   .as = badness,
                                   .op = pending->label,
                                   .index = pending->index,
                                   .path = version->paths[badness],
                                   .is_one_number = version_element_count(version) == 1,
                                   .has_positive_inf = version->result.inf_count >
                                                       version->result.negative_inf_count,
                                   .is_computed = version->producer.cause == CAUSE_COMPUTED,
                                   .is_replaced = version->was_replaced && sink == SINK_TEST,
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
           inf != NULL && origin_is_overflow(inf) &&
           operator_role_in(&inf->producer.label.scope) != OPERATOR_DIVIDES &&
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
    if (is_asked && pending->output_count == 0 && !pending_op_only_moves(pending)) {
        return SINK_TEST;
    }
    return turns_overflow_into_zeros(pending, input->version) ? SINK_DIVISOR : SINK_NONE;
}

static void note_input(const struct pending_op *pending, const struct input *input)
{
    if (operator_role_in(&pending->label.scope) == OPERATOR_UNSCALES) {
        excuses_note_loss_scaler();
    }
    enum sink sink = sink_of(pending, input);
    if (sink != SINK_NONE) {
        arrive(pending, input->version, sink);
    } else if (pending->kind == PENDING_OP && input->is_sized && writes_only_finite(pending)) {
        input->version->was_replaced = true;
        for (enum badness badness = 0; badness < BADNESS_COUNT; badness++) {
            if (input->version->origins[badness] != NULL) {
                suspects_note_replacement(input->version->origins[badness]);
            }
        }
    }
}

static void note_output(const struct pending_op *pending, const struct version *version)
{
    struct origin *nan = version->origins[BAD_NAN];
    if (nan != NULL && nan->badness == BAD_INF && !nan->became_nan &&
        version->producer.cause == CAUSE_COMPUTED) {
        nan->became_nan = true;
        nan->nan_producer = pending->label;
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
            note_output(pending, version);
        }
        if (version->dtype == DTYPE_F16 && pending->label.scope.phase == PHASE_BACKWARD) {
            excuses_note_half_gradient();
        }
    }
    verdicts_follow(pending);
}

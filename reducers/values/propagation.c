#include "reducers/values/propagation.h"

#include "reducers/collectives/collective_calls.h"
#include "reducers/order/race.h"
#include "reducers/provenance/recent_ops.h"
#include "reducers/provenance/severity.h"
#include "reducers/values/attribution.h"
#include "reducers/values/pending_ops.h"
#include "reducers/values/range_notes.h"
#include "reducers/values/scaling.h"
#include "reducers/values/step_tally.h"

/* Where a bad value came from, and by which way. */
struct taint {
    struct origin *origin;
    struct trail *trail;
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
    const struct value *value = input->value;
    if (!value->has_result) {
        return true;
    }
    return value->result.first_bad != SCAN_NO_INDEX &&
           value_address_of(value, value->result.first_bad) < input->range.end &&
           value_address_of(value, value->result.last_bad) >= input->range.start;
}

static bool is_surely_bad(const struct input *input)
{
    const struct value *value = input->value;
    return value->has_result && value->result.first_bad != SCAN_NO_INDEX &&
           (range_holds(input->range, value_address_of(value, value->result.first_bad)) ||
            range_holds(input->range, value_address_of(value, value->result.last_bad)));
}

static struct taint taint_of(const struct value *value, enum badness badness)
{
    return (struct taint){value->origins[badness], value->trails[badness]};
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
    const struct value *value = input->value;
    if (!value->has_result) {
        inherited->has_unmeasured = true;
    }
    if (inherited->race == NULL && input->is_exact) {
        inherited->race = value->race;
    }
    if (!value_is_tainted(value) || !may_be_bad(input)) {
        return;
    }
    for (enum badness badness = 0; badness < BADNESS_COUNT; badness++) {
        struct origin *origin = value->origins[badness];
        /* A guessed extent takes in padding that the op most likely never read. */
        if (origin == NULL || (!input->is_exact && origin->maker.cause == CAUSE_UNWRITTEN)) {
            continue;
        }
        inherited->taints[badness] =
            taint_to_blame(inherited->taints[badness], taint_of(value, badness));
        if (badness == BAD_INF &&
            (!value->has_result || value->result.inf_count > value->result.negative_inf_count)) {
            inherited->has_positive_inf = true;
        }
    }
}

/* Bad elements do not vanish from a buffer that is updated, so that one was only written. */
static bool was_overwritten(const struct link *link, const struct value *value)
{
    for (size_t i = 0; i < link->output_count && value->has_result; i++) {
        const struct value *after = link->outputs[i].value;
        if (link->outputs[i].before == value && after->has_result) {
            return after->result.nan_count + after->result.inf_count <
                   value->result.nan_count + value->result.inf_count;
        }
    }
    return false;
}

static bool flows_into(const struct link *link, const struct input *input, uint32_t group)
{
    return (group == 0 || input->group == 0 || input->group == group) &&
           !was_overwritten(link, input->value);
}

static struct inheritance inheritance_of(const struct link *link, uint32_t group)
{
    struct inheritance inherited = {.has_unmeasured = link->has_unseen_inputs};
    for (size_t i = 0; i < link->input_count; i++) {
        if (flows_into(link, &link->inputs[i], group)) {
            inherit_from(&inherited, &link->inputs[i]);
        }
    }
    return inherited;
}

static double abs_max_of_inputs(const struct link *link, uint32_t group)
{
    double largest = 0;
    for (size_t i = 0; i < link->input_count; i++) {
        const struct value *value = link->inputs[i].value;
        if (value->has_result && flows_into(link, &link->inputs[i], group)) {
            double abs_max = float_magnitude(value->dtype, value->result.abs_max);
            largest = abs_max > largest ? abs_max : largest;
        }
    }
    return largest;
}

static bool is_masked_softmax(const struct link *link, const struct inheritance *inherited)
{
    return link->effect == EFFECT_SOFTMAX && !inherited->has_positive_inf;
}

/* A mask explains -inf, or +inf once negated, but not both. A softmax negates nothing. */
static bool outgrows_mask(const struct link *link, const struct inheritance *inherited,
                          const struct value *value)
{
    const struct scan_result *result = &value->result;
    bool gains_positive_inf = !inherited->has_positive_inf && value->has_result &&
                              result->inf_count > result->negative_inf_count;
    return origin_is_deliberate(inherited->taints[BAD_INF].origin) && gains_positive_inf &&
           (result->negative_inf_count > 0 || link->effect == EFFECT_SOFTMAX);
}

static struct taint inherited_taint(const struct link *link, const struct inheritance *inherited,
                                    const struct value *value, enum badness badness)
{
    struct taint nan = inherited->taints[BAD_NAN];
    struct taint inf = inherited->taints[BAD_INF];
    if (badness == BAD_INF) {
        return inf.origin != NULL && outgrows_mask(link, inherited, value) ? (struct taint){0}
                                                                           : inf;
    }
    /* An overflow answers for the NaN that it leads to. An inf that was meant does not. */
    if (inf.origin == NULL || is_masked_softmax(link, inherited) || link_only_moves(link) ||
        origin_is_deliberate(inf.origin)) {
        return nan;
    }
    bool is_explained = nan.origin != NULL && nan.origin->maker.cause != CAUSE_UNWRITTEN;
    return is_explained ? nan : taint_to_blame(nan, inf);
}

/* Whether bad elements may all be old ones, in a part of the view that the op left alone. */
static bool may_be_left_over(const struct output *output, enum badness badness)
{
    const struct value *before = output->before;
    if (before == NULL || before->origins[badness] == NULL) {
        return false;
    }
    const struct scan_result *old = &before->result;
    const struct scan_result *new = &output->value->result;
    if (!before->has_result || old->checksum == new->checksum) {
        return true;
    }
    if (bad_count(new, badness) > bad_count(old, badness) ||
        bad_count(new, badness) == value_element_count(before)) {
        return false;
    }
    return new->first_bad == old->first_bad || new->last_bad == old->last_bad;
}

static bool is_scaled_number(const struct link *link, const struct origin *origin)
{
    for (size_t i = 0; i < link->input_count; i++) {
        if (link->inputs[i].operand_bytes != float_format_of(link->inputs[i].value->dtype)->size) {
            return false;
        }
    }
    return origin_is_overflow(origin) && origin->dtype == DTYPE_F16 && origin->element_count == 1 &&
           link->label.scope.module == NULL && !link->writes_loss;
}

/* Returns references, or none. */
static struct taint taint_for(const struct link *link, const struct inheritance *inherited,
                              const struct output *output, enum badness badness)
{
    const struct value *value = output->value;
    if (value->has_result && bad_count(&value->result, badness) == 0) {
        return (struct taint){0};
    }
    struct taint taint = inherited_taint(link, inherited, value, badness);
    bool is_left_over =
        output_is_unchanged(output) || (taint.origin == NULL && may_be_left_over(output, badness));
    if (value->has_result && is_left_over && output->before->origins[badness] != NULL) {
        taint = taint_of(output->before, badness);
        return (struct taint){origin_hold(taint.origin), trail_hold(taint.trail)};
    }
    bool is_gap = !value->has_result && !link_only_moves(link);
    if (taint.origin != NULL && is_gap && !origin_crosses_gap(taint.origin)) {
        return (struct taint){0};
    }
    if (taint.origin != NULL) {
        bool is_op = link->kind != LINK_PROBE && !link->is_bookkeeping;
        return (struct taint){origin_hold(taint.origin),
                              is_op ? trail_extend(taint.trail, &link->label)
                                    : trail_hold(taint.trail)};
    }
    if (!value->has_result) {
        return taint;
    }
    struct origin *origin = origin_create(value, badness);
    if (value->maker.cause == CAUSE_RECEIVED || value->maker.cause == CAUSE_REDUCED) {
        origin->arrival = round_of_op(value->maker.index);
    }
    origin->input_abs_max = link->kind == LINK_OP ? abs_max_of_inputs(link, output->group) : 0;
    origin->is_scaled_number = is_scaled_number(link, origin);
    origin->is_masked_softmax =
        is_masked_softmax(link, inherited) && inherited->taints[BAD_INF].origin != NULL;
    return (struct taint){origin, trail_extend(NULL, &value->maker.label)};
}

static void judge_output(const struct link *link, const struct inheritance *inherited,
                         const struct output *output)
{
    struct value *value = output->value;
    value->maker = maker_of(link, output, inherited->has_unmeasured);
    value->race = link->race != NULL && link->race->is_certain ? link->race : inherited->race;
    bool is_clean = value->has_result ? value->result.nan_count + value->result.inf_count == 0
                                      : inherited->taints[BAD_NAN].origin == NULL &&
                                            inherited->taints[BAD_INF].origin == NULL;
    for (enum badness badness = BADNESS_COUNT; !is_clean && badness-- > 0;) {
        struct taint taint = taint_for(link, inherited, output, badness);
        value->origins[badness] = taint.origin;
        value->trails[badness] = taint.trail;
        if (value->has_result) {
            scaling_note_bad_value(taint.origin, taint.trail, &link->label);
        }
    }
    value->is_judged = true;
    struct origin *nan = value->origins[BAD_NAN];
    if (nan != NULL && value->has_result && value->maker.cause == CAUSE_COMPUTED) {
        origin_computes_nan(nan, &link->label, value->trails[BAD_NAN]);
    }
}

static void reach_sink(const struct link *link, const struct input *input, enum sink sink)
{
    if (!is_surely_bad(input)) {
        return;
    }
    const struct origin *nan = input->value->origins[BAD_NAN];
    for (enum badness badness = 0; badness < BADNESS_COUNT; badness++) {
        struct taint taint = taint_of(input->value, badness);
        if (taint.origin != NULL && (badness == BAD_NAN || taint.origin != nan)) {
            origin_reaches(taint.origin, (struct harm){.sink = sink,
                                                       .as = badness,
                                                       .op = &link->label,
                                                       .trail = taint.trail});
        }
    }
}

/* What was there before does not matter, if the kernel has since been seen to fill its outputs. */
static void forget_overwritten_garbage(struct link *link)
{
    if (link->kernel_outputs == NULL || *link->kernel_outputs != OUTPUTS_FILLED) {
        return;
    }
    for (size_t i = 0; i < link->output_count; i++) {
        struct output *output = &link->outputs[i];
        if (output->before != NULL && !output->before->is_written) {
            value_release(output->before);
            output->before = NULL;
        }
    }
}

bool taint_propagate(struct link *link)
{
    forget_overwritten_garbage(link);
    if (link->reads_into == SINK_LOSS_SCALER) {
        scaling_note_step_from(link);
        return false;
    }
    if (link->kind == LINK_ALIAS && link->output_count > 0) {
        const struct value *source = link->inputs[0].value;
        value_complete(link->outputs[0].value, source->has_result ? &source->result : NULL);
    }
    bool is_in_history = link->kind != LINK_PROBE && !link->is_bookkeeping && history_add(link);
    for (size_t i = 0; i < link->input_count && link->reads_into != SINK_NONE; i++) {
        reach_sink(link, &link->inputs[i], link->reads_into);
    }
    struct inheritance inherited = {0};
    for (size_t i = 0; i < link->output_count; i++) {
        struct value *value = link->outputs[i].value;
        if (i == 0 || link->outputs[i].group != link->outputs[i - 1].group) {
            inherited = inheritance_of(link, link->outputs[i].group);
        }
        judge_output(link, &inherited, &link->outputs[i]);
        if (link->kind == LINK_OP && !link_only_moves(link)) {
            note_range_of(link, &link->outputs[i]);
        }
        if (link->writes_loss && i == 0) {
            reach_sink(link, &(struct input){.value = value, .range = view_range(&value->view)},
                       SINK_LOSS);
        }
    }
    step_tally_note(link);
    rounds_note_link(link);
    return is_in_history;
}

#include "reducers/taint.h"

#include "reducers/origin.h"
#include "reducers/race.h"
#include "reducers/range_notes.h"
#include "reducers/scaling.h"
#include "reducers/statistics.h"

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
    double abs_max;
};

static bool only_moves(const struct link *link)
{
    return link->kind != LINK_OP || link->effect == EFFECT_COPY || link->effect == EFFECT_FILL ||
           link->effect == EFFECT_MOVE;
}

static uint64_t bad_count(const struct scan_result *result, enum badness badness)
{
    return badness == BAD_NAN ? result->nan_count : result->inf_count;
}

static uint64_t address_of_element(const struct value *value, uint64_t index)
{
    return view_address(&value->view, index * float_format_of(value->dtype)->size);
}

static bool holds(struct range range, uint64_t address)
{
    return range.start <= address && address < range.end;
}

/* A slice that lies before or after all of a value's bad elements is clean. */
static bool may_be_bad(const struct input *input)
{
    const struct value *value = input->value;
    if (!value->has_result) {
        return true;
    }
    return value->result.first_bad != SCAN_NO_INDEX &&
           address_of_element(value, value->result.first_bad) < input->range.end &&
           address_of_element(value, value->result.last_bad) >= input->range.start;
}

static bool is_surely_bad(const struct input *input)
{
    const struct value *value = input->value;
    return value->has_result && value->result.first_bad != SCAN_NO_INDEX &&
           (holds(input->range, address_of_element(value, value->result.first_bad)) ||
            holds(input->range, address_of_element(value, value->result.last_bad)));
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
    if (value->has_result) {
        double abs_max = float_magnitude(value->dtype, value->result.abs_max);
        inherited->abs_max = abs_max > inherited->abs_max ? abs_max : inherited->abs_max;
    } else {
        inherited->has_unmeasured = true;
    }
    if (inherited->race == NULL && input->is_exact) {
        inherited->race = value->race;
    }
    if (!may_be_bad(input)) {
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
    for (size_t i = 0; i < link->output_count; i++) {
        const struct value *after = link->outputs[i].value;
        if (link->outputs[i].before == value && value->has_result && after->has_result) {
            return after->result.nan_count + after->result.inf_count <
                   value->result.nan_count + value->result.inf_count;
        }
    }
    return false;
}

static struct inheritance inheritance_of(const struct link *link)
{
    struct inheritance inherited = {.has_unmeasured = link->has_unseen_inputs};
    for (size_t i = 0; i < link->input_count; i++) {
        if (!was_overwritten(link, link->inputs[i].value)) {
            inherit_from(&inherited, &link->inputs[i]);
        }
    }
    return inherited;
}

static bool is_masked_softmax(const struct link *link, const struct inheritance *inherited)
{
    return link->effect == EFFECT_SOFTMAX && !inherited->has_positive_inf;
}

/* A mask explains -inf, or +inf once negated, but not both. */
static bool outgrows_mask(const struct inheritance *inherited, const struct value *value)
{
    const struct scan_result *result = &value->result;
    return origin_is_deliberate(inherited->taints[BAD_INF].origin) &&
           !inherited->has_positive_inf && value->has_result && result->negative_inf_count > 0 &&
           result->inf_count > result->negative_inf_count;
}

static struct taint inherited_taint(const struct link *link, const struct inheritance *inherited,
                                    const struct value *value, enum badness badness)
{
    struct taint nan = inherited->taints[BAD_NAN];
    struct taint inf = inherited->taints[BAD_INF];
    if (badness == BAD_INF) {
        return inf.origin != NULL && outgrows_mask(inherited, value) ? (struct taint){0} : inf;
    }
    /* An overflow answers for the NaN that it leads to. An inf that was meant does not. */
    if (inf.origin == NULL || is_masked_softmax(link, inherited) || only_moves(link) ||
        origin_is_deliberate(inf.origin)) {
        return nan;
    }
    bool is_explained = nan.origin != NULL && nan.origin->maker.cause != CAUSE_UNWRITTEN;
    return is_explained ? nan : taint_to_blame(nan, inf);
}

/* Whether a copy or a fill has left bad elements that it cannot have been given. */
static bool is_corrupted(const struct link *link, const struct output *output)
{
    const struct value *value = output->value;
    if (link->kind != LINK_OP || !value->has_result || !output->is_sized ||
        output->before != NULL || link->has_unseen_inputs) {
        return false;
    }
    if (link->effect == EFFECT_FILL) {
        return value->result.nan_count + value->result.inf_count < value_element_count(value);
    }
    return link->effect == EFFECT_COPY && link->input_count > 0;
}

static struct maker made_by(const struct link *link, enum cause cause)
{
    return (struct maker){link->label, cause, link->index};
}

/* Who is behind contents that were only moved, or only measured now. */
static struct maker maker_behind(const struct link *link, const struct output *output)
{
    const struct value *value = output->value;
    bool knows_where =
        link->kind == LINK_PROBE && value->has_result && value->result.first_bad != SCAN_NO_INDEX;
    uint64_t where = knows_where ? address_of_element(value, value->result.first_bad) : 0;
    for (size_t i = 0; i < link->input_count; i++) {
        const struct input *input = &link->inputs[i];
        if (!input->value->has_result && (!knows_where || holds(input->range, where))) {
            return input->value->maker;
        }
    }
    if (!link->has_distrusted_inputs && (link->kind == LINK_PROBE || link->has_unwritten_inputs)) {
        return made_by(link, CAUSE_UNWRITTEN);
    }
    if (is_corrupted(link, output)) {
        return made_by(link, CAUSE_CORRUPTED);
    }
    /* A copy of bytes that were clean can go bad only through work that was not seen. */
    bool only_copies = link->kind != LINK_OP || link->effect == EFFECT_COPY;
    return made_by(link, only_copies ? CAUSE_UNSCANNED : CAUSE_FILLED);
}

/* Finite garbage overflows too, as when padding is cast to fp16. */
static bool reads_only_garbage(const struct link *link)
{
    for (size_t i = 0; i < link->input_count; i++) {
        const struct input *input = &link->inputs[i];
        if (!input->is_exact || input->value->is_written) {
            return false;
        }
    }
    return link->effect == EFFECT_CONVERT && link->input_count > 0;
}

static struct maker maker_of(const struct link *link, const struct inheritance *inherited,
                             const struct output *output)
{
    const struct value *value = output->value;
    if (link->race != NULL) {
        return made_by(link, CAUSE_RACED);
    }
    if (only_moves(link)) {
        return maker_behind(link, output);
    }
    struct maker maker = made_by(link, CAUSE_COMPUTED);
    if (link->effect == EFFECT_UPLOAD) {
        maker.cause = CAUSE_UPLOADED;
    } else if (link->effect == EFFECT_RECEIVE) {
        maker.cause = CAUSE_RECEIVED;
    } else if (link->effect == EFFECT_REDUCE) {
        maker.cause = CAUSE_REDUCED;
    } else if (reads_only_garbage(link)) {
        maker.cause = CAUSE_UNWRITTEN;
    } else if (inherited->has_unmeasured || !value->has_result) {
        maker.cause = CAUSE_UNSCANNED;
    } else if (link->input_count == 0 && value->result.nan_count == 0 &&
               value->result.inf_count == value->result.negative_inf_count) {
        maker.cause = CAUSE_FILLED; /* -inf from no input at all is a mask */
    }
    return maker;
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
    origin->input_abs_max = link->kind == LINK_OP ? inherited->abs_max : 0;
    origin->is_masked_softmax =
        is_masked_softmax(link, inherited) && inherited->taints[BAD_INF].origin != NULL;
    return (struct taint){origin, trail_extend(NULL, &value->maker.label)};
}

static void judge_output(const struct link *link, const struct inheritance *inherited,
                         const struct output *output)
{
    struct value *value = output->value;
    value->maker = maker_of(link, inherited, output);
    value->race = link->race != NULL && link->race->is_certain ? link->race : inherited->race;
    for (enum badness badness = BADNESS_COUNT; badness-- > 0;) {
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

static void add_to_history(const struct link *link)
{
    if (link->kind == LINK_PROBE || link->is_bookkeeping || !history_wants(link->label.step)) {
        return;
    }
    struct op_summary *summary = summary_of_link(link);
    if (summary != NULL) {
        history_add(summary);
        summary_release(summary);
    }
}

void taint_propagate(struct link *link)
{
    if (link->reads_into == SINK_LOSS_SCALER) {
        scaling_note_step_from(link);
        return;
    }
    if (link->kind == LINK_ALIAS && link->output_count > 0) {
        const struct value *source = link->inputs[0].value;
        value_complete(link->outputs[0].value, source->has_result ? &source->result : NULL);
    }
    add_to_history(link);
    for (size_t i = 0; i < link->input_count && link->reads_into != SINK_NONE; i++) {
        reach_sink(link, &link->inputs[i], link->reads_into);
    }
    struct inheritance inherited = inheritance_of(link);
    for (size_t i = 0; i < link->output_count; i++) {
        struct value *value = link->outputs[i].value;
        judge_output(link, &inherited, &link->outputs[i]);
        if (link->kind == LINK_OP && !only_moves(link)) {
            note_range_of(link, &link->outputs[i]);
        }
        if (link->writes_loss && i == 0) {
            reach_sink(link, &(struct input){.value = value, .range = view_range(&value->view)},
                       SINK_LOSS);
        }
    }
}

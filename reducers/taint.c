#include "reducers/taint.h"

#include "reducers/origin.h"

/* What an op's inputs bring to it. */
struct inheritance {
    struct origin *origins[BADNESS_COUNT];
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

static void inherit_from(struct inheritance *inherited, const struct input *input)
{
    const struct value *value = input->value;
    if (value->has_result) {
        double abs_max = float_magnitude(value->dtype, value->result.abs_max);
        inherited->abs_max = abs_max > inherited->abs_max ? abs_max : inherited->abs_max;
    } else {
        inherited->has_unmeasured = true;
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
        inherited->origins[badness] = origin_to_blame(inherited->origins[badness], origin);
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

static struct origin *inherited_origin(const struct link *link, const struct inheritance *inherited,
                                       enum badness badness)
{
    struct origin *nan = inherited->origins[BAD_NAN];
    struct origin *inf = inherited->origins[BAD_INF];
    if (badness == BAD_INF) {
        return inf;
    }
    /* An overflow answers for the NaN that it leads to. An inf that was meant, as in a mask, does
     * not. */
    bool is_mask = link->effect == EFFECT_SOFTMAX && !inherited->has_positive_inf;
    bool can_make_nan = !only_moves(link);
    if (inf == NULL || is_mask || !can_make_nan || origin_is_deliberate(inf)) {
        return nan;
    }
    return nan != NULL && nan->maker.cause != CAUSE_UNWRITTEN ? nan : origin_to_blame(nan, inf);
}

/* Who is behind contents that were only moved, or only measured now. */
static struct maker maker_behind(const struct link *link, const struct value *value)
{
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
        return (struct maker){link->label, CAUSE_UNWRITTEN};
    }
    /* A copy of bytes that were clean can go bad only through work that was not seen. */
    bool only_copies =
        link->kind != LINK_OP || (link->input_count > 0 && !dtype_is_float(value->dtype));
    return (struct maker){link->label, only_copies ? CAUSE_UNSCANNED : CAUSE_FILLED};
}

static struct maker maker_of(const struct link *link, const struct inheritance *inherited,
                             const struct value *value)
{
    if (link->is_racing) {
        return (struct maker){link->label, CAUSE_RACED};
    }
    if (only_moves(link)) {
        return maker_behind(link, value);
    }
    struct maker maker = {link->label, CAUSE_COMPUTED};
    if (link->effect == EFFECT_UPLOAD) {
        maker.cause = CAUSE_UPLOADED;
    } else if (link->effect == EFFECT_RECEIVE) {
        maker.cause = CAUSE_RECEIVED;
    } else if (link->effect == EFFECT_REDUCE) {
        maker.cause = CAUSE_REDUCED;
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
    uint64_t element_count = view_size(&before->view) / float_format_of(before->dtype)->size;
    if (bad_count(new, badness) > bad_count(old, badness) ||
        bad_count(new, badness) == element_count) {
        return false;
    }
    return new->first_bad == old->first_bad || new->last_bad == old->last_bad;
}

/* Returns a reference, or NULL. */
static struct origin *origin_for(const struct link *link, const struct inheritance *inherited,
                                 const struct output *output, enum badness badness)
{
    const struct value *value = output->value;
    if (value->has_result && bad_count(&value->result, badness) == 0) {
        return NULL;
    }
    struct origin *origin = inherited_origin(link, inherited, badness);
    if (origin != NULL || !value->has_result) {
        return origin_hold(origin);
    }
    if (may_be_left_over(output, badness)) {
        return origin_hold(output->before->origins[badness]);
    }
    return origin_create(value, badness, link->kind == LINK_OP ? inherited->abs_max : 0);
}

static void judge_output(const struct link *link, const struct inheritance *inherited,
                         const struct output *output)
{
    struct value *value = output->value;
    if (link->kind == LINK_ALIAS) {
        const struct value *source = link->inputs[0].value;
        value_complete(value, source->has_result ? &source->result : NULL);
    }
    value->maker = maker_of(link, inherited, value);

    value->origins[BAD_INF] = origin_for(link, inherited, output, BAD_INF);
    value->origins[BAD_NAN] = origin_for(link, inherited, output, BAD_NAN);
    value->is_judged = true;
}

static void reach_sink(const struct link *link, const struct input *input, enum sink sink)
{
    if (!is_surely_bad(input)) {
        return;
    }
    struct origin *nan = input->value->origins[BAD_NAN];
    struct origin *inf = input->value->origins[BAD_INF];
    if (nan != NULL) {
        origin_reaches(nan, sink, BAD_NAN, &link->label);
    }
    if (inf != NULL && inf != nan) {
        origin_reaches(inf, sink, BAD_INF, &link->label);
    }
}

void taint_propagate(struct link *link)
{
    for (size_t i = 0; i < link->input_count && link->reads_into != SINK_NONE; i++) {
        reach_sink(link, &link->inputs[i], link->reads_into);
    }
    struct inheritance inherited = inheritance_of(link);
    for (size_t i = 0; i < link->output_count; i++) {
        struct value *value = link->outputs[i].value;
        judge_output(link, &inherited, &link->outputs[i]);
        struct origin *nan = value->origins[BAD_NAN];
        if (nan != NULL && value->has_result && value->maker.cause == CAUSE_COMPUTED) {
            origin_computes_nan(nan, &link->label);
        }
        if (link->writes_loss && i == 0) {
            reach_sink(link, &(struct input){value, view_range(&value->view), true}, SINK_LOSS);
        }
    }
}

#include "reducers/values/attribution.h"

/* Whether a copy or a fill has left bad elements that it cannot have been given. */
static bool is_corrupted(const struct link *link, const struct output *output)
{
    const struct value *value = output->value;
    if (link->kind != LINK_OP || !value->has_result || !output->is_sized ||
        output->before != NULL || link->has_unseen_inputs) {
        return false;
    }
    if (link->effect == EFFECT_FILL) {
        uint64_t bad_count = value->result.nan_count + value->result.inf_count;
        return link->fills_with_finite || bad_count < value_element_count(value);
    }
    return link->effect == EFFECT_COPY && link->input_count > 0;
}

static struct maker made_by(const struct link *link, enum cause cause)
{
    return (struct maker){.label = link->label, .cause = cause, .index = link->index};
}

static bool input_holds(const struct input *input, uint64_t address)
{
    struct view byte = view_of_bytes(address, 1);
    return range_holds(input->range, address) &&
           view_overlap(&input->value->view, &byte) != OVERLAP_NO;
}

/* Who is behind contents that were only moved, or only measured now. */
static struct maker maker_behind(const struct link *link, const struct output *output)
{
    const struct value *value = output->value;
    bool knows_where =
        link->kind == LINK_PROBE && value->has_result && value->result.first_bad != SCAN_NO_INDEX;
    uint64_t where = knows_where ? value_address_of(value, value->result.first_bad) : 0;
    bool was_measured = !knows_where;
    for (size_t i = 0; i < link->input_count; i++) {
        const struct input *input = &link->inputs[i];
        if (!input->value->has_result && (!knows_where || range_holds(input->range, where))) {
            return input->value->maker;
        }
        was_measured = was_measured || input_holds(input, where);
    }
    bool may_be_overwritten = link->has_distrusted_inputs && was_measured;
    if (!may_be_overwritten && (link->kind == LINK_PROBE || link->has_unwritten_inputs)) {
        return made_by(link, CAUSE_UNWRITTEN);
    }
    if (value->maker.label.name != NULL) {
        return value->maker; /* the op that the probe suspected */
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

static bool follows_fp16_gradients(const struct link *link, const struct value *value)
{
    for (size_t i = 0; i < link->input_count; i++) {
        const struct maker *before = &link->inputs[i].value->maker;
        if (before->follows_fp16_gradients && before->label.step == link->label.step) {
            return true;
        }
    }
    return link->label.scope.phase == PHASE_BACKWARD && value->dtype == DTYPE_F16;
}

struct maker maker_of(const struct link *link, const struct output *output,
                      bool has_unmeasured_inputs)
{
    const struct value *value = output->value;
    if (link->race != NULL) {
        return made_by(link, CAUSE_RACED);
    }
    if (link_only_moves(link)) {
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
    } else if (has_unmeasured_inputs || !value->has_result) {
        maker.cause = CAUSE_UNSCANNED;
        maker.follows_fp16_gradients = follows_fp16_gradients(link, value);
    } else if (link->input_count == 0 && value->result.nan_count == 0 &&
               value->result.inf_count == value->result.negative_inf_count) {
        maker.cause = CAUSE_FILLED; /* -inf from no input at all is a mask */
    }
    return maker;
}

#include "reducers/values/attribution.h"

#include "reducers/order/disputes.h"
#include "reducers/provenance/origin.h"

static bool is_seen_bad(const struct version *version)
{
    return version->has_result && version->result.nan_count + version->result.inf_count != 0;
}

/* Whether a copy or a fill has left bad elements that it was not seen to be given. */
static bool is_unexplained(const struct pending_op *pending, const struct output *output)
{
    const struct version *version = output->version;
    if (pending->kind != PENDING_OP || !is_seen_bad(version) || !output->is_sized ||
        output->before != NULL || pending->has_unseen_inputs) {
        return false;
    }
    if (pending->effect == EFFECT_FILL) {
        uint64_t bad_count = version->result.nan_count + version->result.inf_count;
        return pending->constant == CONSTANT_FINITE || bad_count < version_element_count(version);
    }
    return pending->effect == EFFECT_COPY && pending->input_count > 0;
}

static bool is_surely_clean(const struct input *input)
{
    const struct version *version = input->version;
    return version->has_result && !is_seen_bad(version) && !version->is_shared &&
           version->race == NULL && !range_is_disputed(input->range, version->producer.index);
}

/* Hardware is the last suspect: all that the op read was scanned, and nothing can have changed it.
 */
static bool is_corrupted(const struct pending_op *pending, const struct output *output)
{
    for (size_t i = 0; i < pending->input_count; i++) {
        if (!is_surely_clean(&pending->inputs[i])) {
            return false;
        }
    }
    return !pending->has_distrusted_inputs && !output->version->is_shared &&
           !range_is_disputed(view_range(&output->version->view), pending->index);
}

static struct producer made_by(const struct pending_op *pending, enum cause cause)
{
    return (struct producer){.label = pending->label, .cause = cause, .index = pending->index};
}

static bool input_holds(const struct input *input, uint64_t address)
{
    struct view byte = view_of_bytes(address, 1);
    return range_holds(input->range, address) &&
           view_overlap(&input->version->view, &byte) != OVERLAP_NO;
}

/* What a strided write has replaced stays on record under it. */
static bool lies_over(const struct input *input, const struct input *other)
{
    return range_overlaps(input->range, other->range) && input->serial > other->serial;
}

/* Who is behind contents that were only moved, or only measured now. */
static struct producer producer_behind(const struct pending_op *pending,
                                       const struct output *output)
{
    const struct version *version = output->version;
    bool knows_where = pending->kind == PENDING_PROBE && version->has_result &&
                       version->result.first_bad != SCAN_NO_INDEX;
    uint64_t where = knows_where ? version_address_of(version, version->result.first_bad) : 0;
    bool was_measured = !knows_where;
    const struct input *unscanned = NULL;
    for (size_t i = 0; i < pending->input_count; i++) {
        const struct input *input = &pending->inputs[i];
        if (knows_where && !input_holds(input, where)) {
            continue;
        }
        was_measured = true;
        if (!input->version->has_result && (unscanned == NULL || lies_over(input, unscanned))) {
            unscanned = input;
        }
    }
    if (unscanned != NULL) {
        return unscanned->version->producer;
    }
    bool may_be_overwritten = pending->has_distrusted_inputs && was_measured;
    if (!may_be_overwritten && (pending->kind == PENDING_PROBE || pending->has_unwritten_inputs)) {
        return made_by(pending, CAUSE_UNWRITTEN);
    }
    if (version->producer.label.name != NULL) {
        return version->producer; /* the op that the probe suspected */
    }
    if (is_unexplained(pending, output)) {
        return made_by(pending, is_corrupted(pending, output) ? CAUSE_CORRUPTED : CAUSE_UNSCANNED);
    }
    /* Autograd's own formulas select among gradients, and make no masks. */
    if (pending->effect == EFFECT_MOVE && pending->label.scope.has_forward_site) {
        return made_by(pending, CAUSE_COMPUTED);
    }
    /* A copy of bytes that were clean can go bad only through work that was not seen. */
    bool only_copies = pending->kind != PENDING_OP || pending->effect == EFFECT_COPY;
    return made_by(pending, only_copies ? CAUSE_UNSCANNED : CAUSE_FILLED);
}

/* Finite garbage overflows too, as when padding is cast to fp16. */
static bool reads_only_garbage(const struct pending_op *pending)
{
    for (size_t i = 0; i < pending->input_count; i++) {
        const struct input *input = &pending->inputs[i];
        if (!input->is_exact || input->version->is_written) {
            return false;
        }
    }
    return pending->effect == EFFECT_CONVERT && pending->input_count > 0;
}

static bool follows_fp16_gradients(const struct pending_op *pending, const struct version *version)
{
    for (size_t i = 0; i < pending->input_count; i++) {
        const struct producer *before = &pending->inputs[i].version->producer;
        if (before->follows_fp16_gradients && before->label.step == pending->label.step) {
            return true;
        }
    }
    return pending->label.scope.phase == PHASE_BACKWARD && version->dtype == DTYPE_F16;
}

const struct race *race_that_overtook(const struct pending_op *pending)
{
    const struct race *race = NULL;
    bool is_bad = false;
    for (size_t i = 0; i < pending->output_count; i++) {
        is_bad = is_bad || is_seen_bad(pending->outputs[i].version);
    }
    for (size_t i = 0; is_bad && race == NULL && i < pending->input_count; i++) {
        race = race_found_after(pending->inputs[i].range, &pending->label, pending->index);
    }
    for (size_t i = 0; is_bad && race == NULL && i < pending->output_count; i++) {
        race = race_found_after(view_range(&pending->outputs[i].version->view), &pending->label,
                                pending->index);
    }
    return race;
}

struct producer producer_of(const struct pending_op *pending, const struct output *output,
                            bool has_unmeasured_inputs)
{
    const struct version *version = output->version;
    if (pending->race != NULL) {
        return made_by(pending, CAUSE_RACED);
    }
    if (pending_op_only_moves(pending)) {
        return producer_behind(pending, output);
    }
    struct producer producer = made_by(pending, CAUSE_COMPUTED);
    if (pending->effect == EFFECT_UPLOAD) {
        producer.cause = CAUSE_UPLOADED;
    } else if (pending->effect == EFFECT_RECEIVE) {
        producer.cause = CAUSE_RECEIVED;
    } else if (pending->effect == EFFECT_REDUCE) {
        producer.cause = CAUSE_REDUCED;
    } else if (reads_only_garbage(pending)) {
        producer.cause = CAUSE_UNWRITTEN;
    } else if (has_unmeasured_inputs || !version->has_result) {
        producer.cause = CAUSE_UNSCANNED;
        producer.follows_fp16_gradients = follows_fp16_gradients(pending, version);
    } else if (pending->input_count == 0 && version->result.nan_count == 0 &&
               version->result.inf_count == version->result.negative_inf_count) {
        producer.cause = CAUSE_FILLED; /* -inf from no input at all is a mask */
    }
    return producer;
}

/* Only a built-in operator's schema says whether the old contents of an output are read. */
void note_rival_of_origins(const struct pending_op *pending, const struct output *output)
{
    if (output->before == NULL || pending_op_only_moves(pending) ||
        scope_is_in_builtin(&pending->label.scope)) {
        return;
    }
    for (enum badness badness = 0; badness < BADNESS_COUNT; badness++) {
        struct origin *origin = output->version->origins[badness];
        if (origin != NULL && origin == output->before->origins[badness] &&
            origin->producer.label.name != pending->label.name) {
            origin->rival = pending->label.name;
        }
    }
}

#include "reducers/values/garbage.h"

#include "reducers/findings/finding_access.h"
#include "reducers/memory/gaps.h"
#include "reducers/provenance/value_finding.h"

/* The tensor that was allocated empty. It may be gone by the time that its garbage does harm. */
struct source {
    const struct site *site;
    struct buffer_evidence buffer;
    struct garbage_evidence part;
};

struct garbage {
    uint64_t blind_writes; /* after one more, nothing is known */
    bool is_copy;          /* of a part of another tensor, which the source then describes */
    struct source source;
    struct gaps gaps;
};

static void forget(struct buffer *block)
{
    heap_free(block->garbage);
    block->garbage = NULL;
}

static struct garbage *garbage_in(struct buffer *block)
{
    if (block == NULL || block->garbage == NULL) {
        return NULL;
    }
    if (block->garbage->blind_writes != memory_blind_writes() || !block_is_private(block)) {
        forget(block);
    }
    return block->garbage;
}

/* The holes in a strided tensor are nobody's elements. */
static bool is_followed(const struct buffer *block)
{
    return dtype_is_float(block->tensor.element.dtype) && block->tensor.shape.is_known;
}

static struct source source_of(const struct buffer *block, const struct range *gap)
{
    const struct garbage *garbage = block->garbage;
    if (garbage->is_copy) {
        return garbage->source;
    }
    struct range range = buffer_range(block);
    uint32_t size = block->tensor.element.size;
    struct garbage_evidence part = {.first = (gap->start - range.start) / size,
                                    .last = (gap->end - 1 - range.start) / size,
                                    .has_more = garbage->gaps.count > 1};
    return (struct source){block->site, {.range = range, .tensor = block->tensor}, part};
}

/* No error: a write may have come by a way that the guard does not see, or a factor may be 0. */
static void report(const struct op *op, struct source source, bool is_guess)
{
    struct op_label label = label_of(op);
    uint64_t key = source.site != NULL ? source.site->digest : key_of_op(&label);
    struct finding *finding = value_finding_open_on("unwritten", SEVERITY_WARNING, key, &label);
    if (finding == NULL) {
        return;
    }
    finding->evidence =
        (struct evidence){TOPIC_MIXED_GARBAGE, is_guess, source.buffer, .garbage = source.part};
    finding->buffer_site = source.site;
    finding_add_op(finding, "read", &label);
    value_finding_set_frames(finding, recent_ops_up_to(op->index));
    finding_publish(finding);
}

static bool is_plain_read(const struct access *access)
{
    return access->direction & READS && access_is_whole(access) && view_is_nested(&access->view);
}

/* The backward kernels of norms, convolutions and embeddings sum over all rows for the weights. */
static bool may_sum_all(const struct op *op, const struct access *access)
{
    return access->flow == FLOW_UNKNOWN && access->direction == READS &&
           scope_makes_gradients(&op->scope) && scope_is_in_builtin(&op->scope);
}

static void check_read(const struct op *op, const struct access *access)
{
    struct buffer *block = memory_buffer_at(access->view.base);
    const struct garbage *garbage = garbage_in(block);
    if (garbage == NULL || !is_plain_read(access) || !dtype_is_float(access->dtype)) {
        return;
    }
    const struct range *gap = NULL;
    if (access->flow == FLOW_SUMMED) {
        gap = gaps_first_along(&garbage->gaps, &access->view, access->summed);
    } else if (may_sum_all(op, access)) {
        gap = gaps_first_in(&garbage->gaps, &access->view);
    }
    if (gap != NULL) {
        report(op, source_of(block, gap), access->flow != FLOW_SUMMED);
        forget(block);
    }
}

static uint32_t element_size_of(const struct access *access)
{
    return dtype_is_float(access->dtype) ? float_format_of(access->dtype)->size : 1;
}

static bool feeds(const struct access *input, const struct access *output)
{
    return input->flow == FLOW_IN_ORDER && input->group == output->group && is_plain_read(input) &&
           view_size(&input->view) / element_size_of(input) ==
               view_size(&output->view) / element_size_of(output);
}

/* A selection or a mask is how a job gets rid of garbage. */
static bool passes_garbage_on(const struct op *op, const struct access *output)
{
    for (size_t i = 0; i < op->access_count; i++) {
        if (op->accesses[i].dtype == DTYPE_OTHER) {
            return false;
        }
    }
    return output->flow == FLOW_IN_ORDER &&
           (op->effect == EFFECT_COMPUTE || op->effect == EFFECT_COPY ||
            op->effect == EFFECT_CONVERT);
}

/* What the output takes over from the first of its inputs that holds any, or NULL. */
static struct garbage *inherited_by(const struct op *op, const struct access *output)
{
    for (size_t i = 0; i < op->access_count && output->view.rank == 0; i++) {
        const struct access *input = &op->accesses[i];
        struct buffer *block = feeds(input, output) ? memory_buffer_at(input->view.base) : NULL;
        const struct garbage *garbage = garbage_in(block);
        const struct range *gap =
            garbage != NULL ? gaps_first_in(&garbage->gaps, &input->view) : NULL;
        if (gap != NULL && passes_garbage_on(op, output)) {
            struct garbage *copy = HEAP_NEW(struct garbage);
            copy->blind_writes = garbage->blind_writes;
            copy->is_copy = true;
            copy->source = source_of(block, gap);
            gaps_carry(&garbage->gaps, &input->view, element_size_of(input), &output->view,
                       element_size_of(output), &copy->gaps);
            return copy;
        }
    }
    return NULL;
}

static bool keeps_own_garbage(const struct op *op, const struct access *output)
{
    for (size_t i = 0; i < op->access_count; i++) {
        const struct access *input = &op->accesses[i];
        if (view_equals(&input->view, &output->view) && feeds(input, output)) {
            return passes_garbage_on(op, output);
        }
    }
    return false;
}

static void begin_empty(struct buffer *block)
{
    block->garbage = HEAP_NEW(struct garbage);
    block->garbage->blind_writes = memory_blind_writes();
    block->garbage->gaps.horizon = UINT64_MAX;
    gaps_append(&block->garbage->gaps, buffer_range(block));
}

static void note_write(const struct op *op, const struct access *output)
{
    struct buffer *block = memory_buffer_at(output->view.base);
    if (block == NULL || !is_followed(block) ||
        (garbage_in(block) != NULL && keeps_own_garbage(op, output))) {
        return;
    }
    if (block->garbage == NULL && block_has_had_no_write(block)) {
        begin_empty(block);
    }
    block->is_written = true; /* for the op's other outputs in the same block */
    if (!access_is_whole(output)) {
        forget(block);
        return;
    }
    struct garbage *inherited = inherited_by(op, output);
    if (block->garbage != NULL) {
        gaps_fill(&block->garbage->gaps, &output->view);
    }
    /* A tensor has one source, and its own gaps come first. */
    if (block->garbage != NULL && block->garbage->gaps.count > 0) {
        heap_free(inherited);
    } else {
        forget(block);
        block->garbage = inherited;
    }
}

void garbage_follow(const struct op *op)
{
    for (size_t i = 0; i < op->access_count && op->effect == EFFECT_COMPUTE; i++) {
        check_read(op, &op->accesses[i]);
    }
    for (size_t i = 0; i < op->access_count; i++) {
        if (op->accesses[i].direction & WRITES) {
            note_write(op, &op->accesses[i]);
        }
    }
}

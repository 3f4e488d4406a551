#include "reducers/provenance/batches.h"

#include "common/containers/table.h"
#include "reducers/memory/memory.h"
#include "reducers/provenance/parameters.h"

enum {
    KEPT_INPUTS = 1024,
    /* Weights may be gathered or cast before the batch is read. */
    LOOKS = 64,
    RANK_OF_EMBEDDED_TOKENS = 3
};

/* A model's first op comes before its weights are known, so this may be one of those. */
struct model_input {
    uint64_t index;
    uint64_t address;
    const struct site *site;
    struct shape shape;
    bool is_float;
    bool may_be_chunk; /* the rest of each row has room for another, with tokens of its own */
    bool is_convolved; /* its second axis holds channels */
};

uint32_t batch_looks_left = LOOKS;
static struct model_input inputs[KEPT_INPUTS];
static uint64_t input_count;
static enum batch_layout layout;
static struct table loader_sizes;
static uint64_t largest_loader_size;

void batches_learn_layout(enum batch_layout learnt)
{
    layout = learnt > layout ? learnt : layout;
}

void batches_learn_size(uint64_t size)
{
    table_put(&loader_sizes, size, &loader_sizes);
    largest_loader_size = max_u64(largest_loader_size, size);
}

static const struct model_input *input_at(uint64_t back)
{
    bool is_kept = back < min_u64(input_count, KEPT_INPUTS);
    return is_kept ? &inputs[(input_count - 1 - back) % KEPT_INPUTS] : NULL;
}

static bool is_weight(const struct model_input *input)
{
    return parameter_at(input->address, input->site).name != NULL;
}

void batches_note_weights(void)
{
    const struct model_input *last = input_at(0);
    for (uint64_t back = 0; input_at(back) != NULL && input_at(back)->index == last->index;
         back++) {
        if (!is_weight(input_at(back))) {
            return;
        }
    }
    batch_looks_left = LOOKS;
}

void batches_note_mark(const struct op *mark)
{
    if (mark->reads_into == SINK_LOSS || mark->reads_into == SINK_WEIGHTS) {
        batch_looks_left = LOOKS;
    }
}

/* Of the whole tensor, of some of its rows, or of a part of each row, as of tokens[:, :-1]. */
static struct shape shape_of_part(const struct tensor *tensor, const struct view *view)
{
    struct shape shape = tensor->shape;
    if (view_size(view) == tensor->bytes) {
        return shape;
    }
    uint64_t row = tensor->bytes / shape.sizes[0];
    uint64_t column = row / shape.sizes[1];
    bool is_in_order = shape_stride(&shape, 0) * tensor->element.size == row &&
                       shape_stride(&shape, 1) * tensor->element.size == column;
    bool has_row_stride = view->rank == 1 && (uint64_t)view->axes[0].stride == row;
    if (view->rank == 0 && view->run % row == 0) {
        shape.sizes[0] = view->run / row;
    } else if ((has_row_stride || (view->rank == 0 && shape.sizes[0] == 1)) &&
               view->run % column == 0) {
        shape.sizes[0] = has_row_stride ? view->axes[0].count : 1;
        shape.sizes[1] = view->run / column;
    } else {
        shape.is_known = false;
    }
    shape.is_known = shape.is_known && is_in_order;
    return shape;
}

static bool comes_from_outside(const struct buffer *block)
{
    return block != NULL && block->site != NULL && !block->site->is_in_module &&
           !block->is_module_buffer && block->tensor.shape.is_known &&
           block->tensor.shape.rank > 1 && block->tensor.bytes > 0;
}

void batches_look_at(const struct op *op)
{
    if (op->scope.module == NULL) {
        batch_looks_left = op->effect == EFFECT_UPLOAD ? LOOKS : batch_looks_left;
        return;
    }
    if (batch_looks_left == 0 || op->scope.phase != PHASE_FORWARD) {
        return;
    }
    batch_looks_left--;
    const char *name = op->scope.operator_name;
    for (size_t i = 0; i < op->access_count; i++) {
        const struct access *access = &op->accesses[i];
        const struct buffer *block = memory_block_at(access->view.base);
        if (access->direction & READS && comes_from_outside(block) &&
            parameter_at(access->view.base, NULL).name == NULL) {
            struct shape shape = shape_of_part(&block->tensor, &access->view);
            inputs[input_count++ % KEPT_INPUTS] = (struct model_input){
                .index = op->index,
                .address = access->view.base,
                .site = block->site,
                .shape = shape,
                .may_be_chunk = 2 * shape.sizes[1] <= block->tensor.shape.sizes[1],
                .is_float = dtype_is_float(block->tensor.element.dtype),
                .is_convolved = name != NULL && strstr(name, "conv") != NULL,
            };
            batch_looks_left = 0;
        }
    }
}

static bool is_loader_size(uint64_t size)
{
    return table_get(&loader_sizes, size) != NULL;
}

/* The first, as a data loader stacks samples, unless there is a sign of another layout. */
static uint32_t sample_axis_of(const struct model_input *input, bool has_tokens)
{
    const struct shape *shape = &input->shape;
    if (layout == LAYOUT_SEQUENCE_FIRST_FLOATS) {
        return input->is_float ? 1 : 0;
    }
    bool first_fits = is_loader_size(shape->sizes[0]);
    bool second_fits = has_tokens && is_loader_size(shape->sizes[1]);
    bool is_first_too_long = largest_loader_size != 0 && shape->sizes[0] > largest_loader_size;
    bool is_in_doubt =
        has_tokens && (layout == LAYOUT_EITHER || shape_stride(shape, 0) < shape_stride(shape, 1));
    if (first_fits) {
        return second_fits && is_in_doubt ? NO_AXIS : 0;
    }
    if (second_fits) {
        return is_first_too_long && is_in_doubt ? 1 : NO_AXIS;
    }
    return is_in_doubt || is_first_too_long ? NO_AXIS : 0;
}

/* A model that takes the sequence first is given the same tensors as one that does not. */
static bool is_axis_assumed(const struct model_input *input, uint32_t axis)
{
    const struct shape *shape = &input->shape;
    bool is_one_row_each = input->is_float && shape->rank == 2;
    if (layout == LAYOUT_SEQUENCE_FIRST_FLOATS || input->is_convolved || is_one_row_each) {
        return false;
    }
    return !is_loader_size(shape->sizes[axis]) || is_loader_size(shape->sizes[1 - axis]);
}

static struct batch batch_from(const struct model_input *input)
{
    const struct shape *shape = &input->shape;
    bool has_tokens =
        shape->rank == (input->is_float ? RANK_OF_EMBEDDED_TOKENS : 2) && !input->is_convolved;
    uint32_t axis = shape->is_known ? sample_axis_of(input, has_tokens) : NO_AXIS;
    if (axis == NO_AXIS) {
        return (struct batch){0};
    }
    /* A later stage of a pipeline may be given only its share of the sequence. */
    bool may_be_share = layout == LAYOUT_SEQUENCE_FIRST_FLOATS && input->is_float;
    bool knows_tokens = has_tokens && !may_be_share && !input->may_be_chunk;
    return (struct batch){input->index,
                          *shape,
                          axis,
                          shape->sizes[axis],
                          has_tokens ? shape->sizes[1 - axis] : 0,
                          knows_tokens,
                          is_axis_assumed(input, axis)};
}

struct batch batch_at(uint64_t index)
{
    struct batch batch = {0};
    const struct model_input *input = NULL;
    for (uint64_t back = 0; (input = input_at(back)) != NULL && input->index >= batch.index;
         back++) {
        if (input->index > index || is_weight(input)) {
            continue;
        }
        struct batch other = batch_from(input);
        if (other.index == 0 || (batch.index != 0 && other.samples != batch.samples)) {
            return (struct batch){0};
        }
        batch = other;
    }
    return batch;
}

/* The last axis holds features, and their number may be anything. */
static uint32_t token_axis_of(const struct batch *batch, const struct shape *shape)
{
    uint32_t found = NO_AXIS;
    for (uint32_t axis = 1; axis + 1 < shape->rank; axis++) {
        if (shape->sizes[axis] == batch->tokens) {
            if (found != NO_AXIS) {
                return NO_AXIS;
            }
            found = axis;
        }
    }
    return found;
}

/* A vector may as well hold a statistic of each feature or position, taken over the batch. */
static bool may_be_over_batch(const struct batch *batch, const struct shape *shape)
{
    if (shape->rank != 1 || batch->samples == 1) {
        return false;
    }
    size_t alike = 0;
    for (uint32_t axis = 0; axis < batch->shape.rank; axis++) {
        alike += batch->shape.sizes[axis] == batch->samples;
    }
    return alike > 1 || parameters_have_width(batch->samples);
}

static struct batch_axes axes_by_sizes(const struct batch *batch, const struct shape *shape)
{
    const struct batch_axes none = {NO_AXIS, NO_AXIS};
    bool is_second_alike = shape->rank > 1 && shape->sizes[1] == batch->samples;
    /* Beyond this rank, the second axis may hold as many heads or channels as there are samples. */
    bool may_have_sequence_first =
        batch->tokens == batch->samples || shape->rank <= RANK_OF_EMBEDDED_TOKENS;
    if (shape->sizes[0] == batch->samples) {
        bool is_in_doubt = (is_second_alike && may_have_sequence_first && batch->samples > 1) ||
                           may_be_over_batch(batch, shape);
        return is_in_doubt ? none : (struct batch_axes){0, token_axis_of(batch, shape)};
    }
    return is_second_alike && shape->sizes[0] == batch->tokens ? (struct batch_axes){1, 0} : none;
}

struct batch_axes batch_axes_of(const struct batch *batch, const struct shape *shape,
                                bool is_as_given)
{
    if (batch->index == 0 || !shape->is_known || shape->rank == 0) {
        return (struct batch_axes){NO_AXIS, NO_AXIS};
    }
    struct batch_axes axes = is_as_given
                                 ? (struct batch_axes){batch->sample_axis, 1 - batch->sample_axis}
                                 : axes_by_sizes(batch, shape);
    axes.tokens = batch->knows_tokens ? axes.tokens : NO_AXIS;
    return axes;
}

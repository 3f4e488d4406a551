#include "reducers/provenance/statistics.h"

static void add_result(struct tensor_summary *tensor, const struct version *version)
{
    const struct scan_result *result = &version->result;
    if (!version->has_result) {
        tensor->extent = EXTENT_UNSCANNED;
        return;
    }
    tensor->nan_count += result->nan_count;
    tensor->inf_count += result->inf_count;
    if (result->abs_min > result->abs_max) {
        return;
    }
    double abs_min = float_magnitude(version->dtype, result->abs_min);
    double abs_max = float_magnitude(version->dtype, result->abs_max);
    if (!tensor->has_finite || abs_min < tensor->abs_min) {
        tensor->abs_min = abs_min;
    }
    if (abs_max > tensor->abs_max) {
        tensor->abs_max = abs_max;
    }
    tensor->has_finite = true;
}

/* One operand may be made up of several values. */
static void add_operand(struct op_summary *summary, const struct input *parts, size_t count)
{
    const struct version *first = parts[0].version;
    struct tensor_summary tensor = {.role = ROLE_WEIGHT,
                                    .dtype = first->dtype,
                                    .address = parts[0].range.start,
                                    .writer = first->producer.index};
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        const struct version *version = parts[i].version;
        if (!dtype_is_float(version->dtype)) {
            return;
        }
        if (!version->is_weight) {
            tensor.role = ROLE_INPUT;
        }
        if (tensor.extent == EXTENT_EXACT && !input_is_read_whole(&parts[i])) {
            tensor.extent = EXTENT_WIDER;
        }
        add_result(&tensor, version);
        bytes += view_size(&version->view);
    }
    if (tensor.extent == EXTENT_EXACT && bytes != parts[0].operand_bytes) {
        tensor.extent = EXTENT_WIDER;
    }
    if (count == 1 && bytes == parts[0].operand_bytes) {
        tensor.shape = first->shape;
    }
    tensor.element_count = parts[0].operand_bytes / float_format_of(tensor.dtype)->size;
    summary->tensors[summary->tensor_count++] = tensor;
}

/* A buffer that the op might have written is an input if it came out unchanged, else an output. */
static bool is_shown_as_output(const struct pending_op *pending, const struct version *version)
{
    for (size_t i = 0; i < pending->output_count; i++) {
        if (pending->outputs[i].before == version) {
            return !output_is_unchanged(&pending->outputs[i]);
        }
    }
    return false;
}

static void add_inputs(struct op_summary *summary, const struct pending_op *pending)
{
    size_t end = 0;
    for (size_t start = 0; start < pending->input_count; start = end) {
        const struct input *first = &pending->inputs[start];
        while (end < pending->input_count && pending->inputs[end].operand == first->operand) {
            end++;
        }
        if (!is_shown_as_output(pending, first->version)) {
            add_operand(summary, first, end - start);
        }
    }
}

static void add_output(struct op_summary *summary, const struct output *output)
{
    const struct version *version = output->version;
    if (!dtype_is_float(version->dtype) ||
        (output->before != NULL && output->before->is_written && output_is_unchanged(output))) {
        return;
    }
    struct tensor_summary *tensor = &summary->tensors[summary->tensor_count++];
    *tensor = (struct tensor_summary){
        .role = ROLE_OUTPUT,
        .extent = output->is_sized ? EXTENT_EXACT : EXTENT_WIDER,
        .dtype = version->dtype,
        .address = version->view.base,
        .element_count = version_element_count(version),
        .shape = version->shape,
        .checksum = version->result.checksum,
    };
    add_result(tensor, version);
}

struct op_summary *summary_of_op(const struct pending_op *pending)
{
    struct op_summary *summary = summary_create(pending->input_count + pending->output_count);
    summary->index = pending->index;
    summary->label = pending->label;
    add_inputs(summary, pending);
    for (size_t i = 0; i < pending->output_count; i++) {
        add_output(summary, &pending->outputs[i]);
    }
    if (summary->tensor_count == 0) {
        summary_release(summary);
        return NULL;
    }
    return summary;
}

struct op_summary *summary_of_writer(struct version *version)
{
    struct op_summary *summary = summary_create(1);
    summary->index = version->producer.index;
    summary->label = version->producer.label;
    add_output(summary, &(struct output){.version = version, .is_sized = true});
    return summary;
}

#include "interpose/cudnn/summary.h"

#include "common/base/heap.h"

struct graph_summary *graph_summary_hold(struct graph_summary *summary)
{
    if (summary != NULL) {
        summary->references++;
    }
    return summary;
}

void graph_summary_release(struct graph_summary *summary)
{
    if (summary != NULL && --summary->references == 0) {
        heap_free(summary->uses.items);
        heap_free(summary);
    }
}

static bool is_pointwise(const struct operation *operation, cudnnPointwiseMode_t mode)
{
    return operation->type == CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR &&
           operation->pointwise_mode == mode;
}

/* 0 for a tensor that is not touched. */
static enum direction direction_of(const struct operation *operation, const struct operand *operand)
{
    switch (role_of(operand->attribute)) {
    case ROLE_SECOND_INPUT:
        /* A fused convolution with nothing to add is given its own unwritten output, times 0. */
        return operation->has_zero_second_scale && is_pointwise(operation, CUDNN_POINTWISE_ADD)
                   ? 0
                   : READS;
    case ROLE_OUTPUT:
        return WRITES;
    case ROLE_BLENDED_OUTPUT:
        return operation->has_beta ? UPDATES : WRITES;
    case ROLE_MOMENT:
        return operation->is_training ? WRITES : READS;
    default:
        return READS;
    }
}

/* One operation may take a tensor as both its input and its output. */
static enum direction direction_of_tensor(const struct operation *operation, int64_t id)
{
    enum direction direction = 0;
    for (size_t i = 0; i < operation->operands.count; i++) {
        if (operation->operands.items[i].tensor.id == id) {
            direction |= direction_of(operation, &operation->operands.items[i]);
        }
    }
    return direction;
}

static struct tensor_use *use_of(struct graph_summary *summary, const struct graph_tensor *tensor)
{
    for (size_t i = 0; i < summary->uses.count; i++) {
        const struct graph_tensor *known = &summary->uses.items[i].tensor;
        if (known->id == tensor->id && layout_equals(&known->layout, &tensor->layout)) {
            return &summary->uses.items[i];
        }
    }
    APPEND(summary->uses, (struct tensor_use){.tensor = *tensor});
    return &summary->uses.items[summary->uses.count - 1];
}

static const struct layout *layout_for(const struct operation *operation,
                                       cudnnBackendAttributeName_t attribute)
{
    static const struct layout ABSENT;
    for (size_t i = 0; i < operation->operands.count; i++) {
        if (operation->operands.items[i].attribute == attribute) {
            return &operation->operands.items[i].tensor.layout;
        }
    }
    return &ABSENT;
}

static bool may_be_skipped_in_part(const struct operation *operation, const struct operand *operand)
{
    const struct layout *input = &operand->tensor.layout;
    if (operand->attribute == CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X) {
        return convolution_may_skip(
            input, layout_for(operation, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W),
            layout_for(operation, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y));
    }
    return operand->attribute == CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X &&
           convolution_may_skip(
               input, layout_for(operation, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW),
               layout_for(operation, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY));
}

static void add_operand(struct graph_summary *summary, const struct operation *operation,
                        const struct operand *operand)
{
    const struct graph_tensor *tensor = &operand->tensor;
    enum direction direction = direction_of_tensor(operation, tensor->id);
    if (tensor->is_virtual || tensor->is_by_value || direction == 0) {
        return;
    }
    struct tensor_use *use = use_of(summary, tensor);
    /* What one operation writes and another reads is passed on, so its old contents are unused. */
    use->direction = direction > use->direction ? direction : use->direction;
    use->is_operand |= direction == READS;
    use->is_subtracted |= operand->attribute == CUDNN_ATTR_OPERATION_SDPA_BWD_STATSDESC ||
                          (role_of(operand->attribute) == ROLE_SECOND_INPUT &&
                           is_pointwise(operation, CUDNN_POINTWISE_SUB));
    use->is_windowed |= may_be_skipped_in_part(operation, operand);
    summary->is_opaque |= tensor->is_opaque;
}

void graph_summary_add(struct graph_summary *summary, const struct operation *operation)
{
    cudnnBackendDescriptorType_t type = operation->type;
    summary->name = summary->name != NULL ? summary->name : name_of_operation(type);
    summary->is_opaque |= operation->is_opaque;
    summary->has_product |= type == CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR;
    summary->has_exponential |= is_pointwise(operation, CUDNN_POINTWISE_EXP) ||
                                type == CUDNN_BACKEND_OPERATION_SOFTMAX_DESCRIPTOR;
    /* Attention is one operation, or is spelt out as products around a softmax. */
    summary->has_attention |= type == CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR ||
                              type == CUDNN_BACKEND_OPERATION_SDPA_BWD_DESCRIPTOR ||
                              (summary->has_product && summary->has_exponential);
    for (size_t i = 0; i < operation->operands.count; i++) {
        add_operand(summary, operation, &operation->operands.items[i]);
    }
}

/*
 * A softmax keeps one number for each row, which is rightly infinite when the row is all masked.
 * And what attention both writes and reads is scratch, which an engine may leave unwritten.
 */
static bool is_private_to_attention(const struct tensor_use *use)
{
    const struct layout *layout = &use->tensor.layout;
    bool is_written = use->direction & WRITES;
    bool is_per_row = layout->sizes[layout->rank - 1] == 1;
    return (is_per_row && (is_written || use->is_subtracted)) || (is_written && use->is_operand);
}

static const void *address_of(const struct pack *pack, int64_t id)
{
    for (size_t i = 0; i < pack->id_count && i < pack->pointer_count; i++) {
        if (pack->ids[i] == id) {
            return pack->pointers[i];
        }
    }
    return NULL;
}

static bool add_exact_accesses(const struct graph_summary *summary, const struct pack *pack,
                               struct op *op)
{
    for (size_t i = 0; i < summary->uses.count; i++) {
        const struct tensor_use *use = &summary->uses.items[i];
        struct access access = {.direction = use->direction};
        if (!layout_locate(&use->tensor.layout, address_of(pack, use->tensor.id), &access)) {
            op->access_count = 0;
            return false;
        }
        if (summary->has_attention && is_private_to_attention(use)) {
            access.dtype = DTYPE_OTHER;
        }
        /* A causal mask may leave keys, values and a part of the bias unread. */
        if (use->direction == READS && dtype_is_float(access.dtype) &&
            (use->is_windowed || summary->has_attention)) {
            access.certainty = CERTAINTY_WINDOWED;
        }
        op_add(op, access);
    }
    return true;
}

void graph_summary_describe(const struct graph_summary *summary, const struct pack *pack,
                            uint64_t workspace_size, struct op *op)
{
    if (summary != NULL && summary->has_attention) {
        op->name = "cudnnBackendExecute<attention>";
        op->effect = EFFECT_SOFTMAX;
    } else if (summary != NULL && summary->name != NULL) {
        op->name = summary->name;
    }
    if (pack == NULL) {
        op->has_unseen_inputs = true;
        op->may_write_anywhere = true;
    } else if (summary == NULL || summary->is_opaque || pack->is_opaque ||
               !add_exact_accesses(summary, pack, op)) {
        add_unknown_use(op, pack->workspace);
        for (size_t i = 0; i < pack->pointer_count; i++) {
            add_unknown_use(op, pack->pointers[i]);
        }
    } else if (pack->workspace != NULL) {
        op_add_exact(op, view_of_bytes((uintptr_t)pack->workspace, workspace_size), DTYPE_OTHER,
                     WRITES);
    }
}

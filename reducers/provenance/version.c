#include "reducers/provenance/version.h"

#include "common/containers/pool.h"
#include "reducers/memory/memory.h"
#include "reducers/provenance/origin.h"

enum {
    KEPT_ROOM = 1 << 18 /* for inputs and outputs, shared out among all spare ops */
};

static struct pool spare_versions;
static struct pool spare_ops;

struct version *version_create(const struct access *access, enum dtype dtype)
{
    const struct view *view = &access->view;
    struct version *version = POOL_TAKE(&spare_versions, struct version);
    *version = (struct version){.references = 1,
                                .view = *view,
                                .dtype = dtype,
                                .is_padded_with_inf = access->is_padded_with_inf};
    const struct buffer *buffer =
        access->captured_in != NULL ? access->captured_in : memory_buffer_at(view->base);
    if (buffer == NULL) {
        return version;
    }
    version->buffer_site = buffer->site;
    version->is_shared = buffer->is_shared;
    version->is_module_buffer = buffer->is_module_buffer;
    const struct tensor *tensor = &buffer->tensor;
    struct view whole = view_of_bytes(buffer->node.range.start, tensor->bytes);
    if (view_equals(view, &whole) && tensor->element.dtype == dtype &&
        tensor->element.size == float_format_of(dtype)->size) {
        version->shape = tensor->shape;
    }
    return version;
}

void version_free(struct version *version)
{
    for (enum badness badness = 0; badness < BADNESS_COUNT && version_is_tainted(version);
         badness++) {
        origin_release(version->origins[badness]);
        path_release(version->paths[badness]);
    }
    if (version->map != NULL) {
        heap_free(version->map);
    }
    pool_give_back(&spare_versions, version);
}

void version_keep_map(struct version *version, const struct scan_map *map)
{
    version->map = version->map != NULL ? version->map : HEAP_NEW(struct scan_map);
    *version->map = *map;
}

uint64_t version_element_count(const struct version *version)
{
    return view_size(&version->view) / float_format_of(version->dtype)->size;
}

uint64_t version_address_of(const struct version *version, uint64_t index)
{
    return view_address(&version->view, index * float_format_of(version->dtype)->size);
}

bool input_is_read_whole(const struct input *input)
{
    const struct view *view = &input->version->view;
    return input->is_sized && range_contains(input->range, view_range(view)) &&
           view_size(view) <= input->operand_bytes;
}

bool output_is_unchanged(const struct output *output)
{
    const struct version *before = output->before;
    return before != NULL && before->has_result && output->version->has_result &&
           before->result.checksum == output->version->result.checksum;
}

struct pending_op *pending_op_create(enum pending_kind kind, const struct op *op)
{
    struct pending_op *pending = POOL_TAKE(&spare_ops, struct pending_op);
    *pending = (struct pending_op){
        .kind = kind,
        .label = label_of(op),
        .index = op->index,
        .inputs = pending->inputs,
        .input_capacity = pending->input_capacity,
        .outputs = pending->outputs,
        .output_capacity = pending->output_capacity,
    };
    return pending;
}

void pending_op_free(struct pending_op *pending)
{
    for (size_t i = 0; i < pending->input_count; i++) {
        version_release(pending->inputs[i].version);
    }
    for (size_t i = 0; i < pending->output_count; i++) {
        version_release(pending->outputs[i].version);
        version_release(pending->outputs[i].before);
    }
    size_t room = pending->input_capacity + pending->output_capacity;
    if (!POOLS_RECYCLE || room * spare_ops.made > KEPT_ROOM) {
        heap_free(pending->inputs);
        heap_free(pending->outputs);
        *pending = (struct pending_op){0};
    }
    pool_give_back(&spare_ops, pending);
}

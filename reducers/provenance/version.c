#include "reducers/provenance/version.h"

#include "common/containers/pool.h"
#include "reducers/memory/memory.h"
#include "reducers/order/streams.h"
#include "reducers/provenance/origin.h"

enum {
    KEPT_ROOM = 1 << 18 /* for inputs and outputs, shared out among all spare links */
};

static struct pool spare_values;
static struct pool spare_links;

struct value *value_create(const struct access *access, enum dtype dtype)
{
    const struct view *view = &access->view;
    struct value *value = POOL_TAKE(&spare_values, struct value);
    *value = (struct value){.references = 1,
                            .view = *view,
                            .dtype = dtype,
                            .is_padded_with_inf = access->is_padded_with_inf};
    const struct buffer *buffer =
        access->captured_in != NULL ? access->captured_in : memory_buffer_at(view->base);
    if (buffer == NULL) {
        return value;
    }
    value->buffer_site = buffer->site;
    value->is_shared = buffer->is_shared;
    const struct tensor *tensor = &buffer->tensor;
    struct view whole = view_of_bytes(buffer->node.range.start, tensor->bytes);
    if (view_equals(view, &whole) && tensor->element.dtype == dtype &&
        tensor->element.size == float_format_of(dtype)->size) {
        value->shape = tensor->shape;
    }
    return value;
}

void value_free(struct value *value)
{
    for (enum badness badness = 0; badness < BADNESS_COUNT && value_is_tainted(value); badness++) {
        origin_release(value->origins[badness]);
        trail_release(value->trails[badness]);
    }
    pool_give_back(&spare_values, value);
}

uint64_t value_element_count(const struct value *value)
{
    return view_size(&value->view) / float_format_of(value->dtype)->size;
}

uint64_t value_address_of(const struct value *value, uint64_t index)
{
    return view_address(&value->view, index * float_format_of(value->dtype)->size);
}

bool output_is_unchanged(const struct output *output)
{
    const struct value *before = output->before;
    return before != NULL && before->has_result && output->value->has_result &&
           before->result.checksum == output->value->result.checksum;
}

struct link *link_create(enum link_kind kind, const struct op *op)
{
    struct link *link = POOL_TAKE(&spare_links, struct link);
    *link = (struct link){
        .kind = kind,
        .label = label_of(op),
        .index = op->index,
        .inputs = link->inputs,
        .input_capacity = link->input_capacity,
        .outputs = link->outputs,
        .output_capacity = link->output_capacity,
    };
    return link;
}

void link_free(struct link *link)
{
    for (size_t i = 0; i < link->input_count; i++) {
        value_release(link->inputs[i].value);
    }
    for (size_t i = 0; i < link->output_count; i++) {
        value_release(link->outputs[i].value);
        value_release(link->outputs[i].before);
    }
    size_t room = link->input_capacity + link->output_capacity;
    if (!POOLS_RECYCLE || room * spare_links.made > KEPT_ROOM) {
        heap_free(link->inputs);
        heap_free(link->outputs);
        *link = (struct link){0};
    }
    pool_give_back(&spare_links, link);
}

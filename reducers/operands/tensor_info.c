#include "reducers/operands/tensor_info.h"

#include "common/launch/kernel_name.h"
#include "reducers/operands/families.h"
#include "reducers/operands/inference.h"

enum {
    POINTER_SIZE = 8,
    RANK_SIZE = 4,
    MAX_RANK = 25
};

_Static_assert((int)MAX_RANK <= (int)SHAPE_MAX_RANK, "a view can be made of any TensorInfo");

/* Both structs are a pointer, room for some sizes, and room for as many strides. */
struct packed_tensor {
    struct element element;
    size_t index_size;
    size_t room;
    size_t rank;
    bool is_const;
    uint64_t data;
    struct axis axes[MAX_RANK];
};

static size_t end_of_strides(const struct packed_tensor *tensor)
{
    return POINTER_SIZE + 2 * tensor->room * tensor->index_size;
}

static bool read_axes(const struct launch *launch, size_t index, struct packed_tensor *tensor)
{
    size_t size = tensor->index_size;
    if (tensor->element.size == 0 || size == 0 || tensor->rank > MAX_RANK) {
        return false;
    }
    tensor->data = launch_read(launch, index, 0, POINTER_SIZE);
    for (size_t i = 0; i < tensor->rank; i++) {
        uint64_t count = launch_read(launch, index, POINTER_SIZE + i * size, size);
        uint64_t stride =
            launch_read(launch, index, POINTER_SIZE + (tensor->room + i) * size, size);
        tensor->axes[i] = (struct axis){count, (int64_t)(stride * tensor->element.size)};
    }
    return true;
}

static bool fill_access(const struct packed_tensor *tensor, struct access *access)
{
    access->dtype = tensor->element.dtype;
    return view_of_array(&access->view, tensor->data, tensor->element.size, tensor->axes,
                         tensor->rank);
}

bool is_accessor(const struct parameter *parameter)
{
    return parameter->kind == PARAMETER_AGGREGATE &&
           span_contains(parameter->type, "GenericPackedTensorAccessor<");
}

/* The template's arguments end in: element, rank, pointer traits, index. */
bool read_accessor(const struct launch *launch, size_t index, struct access *access)
{
    const struct parameter *parameter = &launch->kernel->parameters[index];
    struct span arguments = span_first_arguments(parameter->type);
    size_t first = element_of_type(span_item(arguments, 0)).size != 0 ? 0 : 2;
    struct packed_tensor tensor = {
        .element = element_of_type(span_item(arguments, first)),
        .rank = span_number(span_item(arguments, first + 1)),
        .index_size = element_of_type(span_item(arguments, first + 3)).size,
    };
    tensor.room = tensor.rank;
    return parameter->size == end_of_strides(&tensor) && read_axes(launch, index, &tensor) &&
           fill_access(&tensor, access);
}

static bool is_info(const struct launch *launch, size_t index)
{
    return index < launch->kernel->parameter_count &&
           span_contains(launch->kernel->parameters[index].type, "TensorInfo<");
}

/* TensorInfo<element, index> ends in its rank. */
static bool read_info(const struct launch *launch, size_t index, struct packed_tensor *tensor)
{
    const struct parameter *parameter = &launch->kernel->parameters[index];
    struct span arguments = span_first_arguments(parameter->type);
    struct span type = span_item(arguments, 0);
    tensor->element = element_of_type(type);
    tensor->index_size = element_of_type(span_item(arguments, 1)).size;
    tensor->room = MAX_RANK;
    tensor->rank = launch_read(launch, index, end_of_strides(tensor), RANK_SIZE);
    tensor->is_const = span_strip_suffix(&type, "const");
    return parameter->size == end_of_strides(tensor) + POINTER_SIZE &&
           read_axes(launch, index, tensor);
}

static bool add_info(struct op *op, const struct packed_tensor *tensor, enum certainty certainty)
{
    struct access access = {.direction = tensor->is_const ? READS : WRITES, .certainty = certainty};
    if (certainty == CERTAINTY_LOCATED) {
        infer_located(op, tensor->data, tensor->element.dtype, access.direction | READS);
        return true;
    }
    bool has_view = fill_access(tensor, &access);
    op_add(op, access);
    return has_view;
}

/* Releases that do not mark inputs const leave no way to tell them from outputs. */
static bool decode(struct op *op, const struct launch *launch, enum certainty of_inputs,
                   enum certainty of_outputs)
{
    bool has_input = false;
    for (size_t i = 0; i < launch->kernel->parameter_count; i++) {
        struct packed_tensor tensor;
        if (!is_info(launch, i)) {
            continue;
        }
        if (!read_info(launch, i, &tensor) ||
            !add_info(op, &tensor, tensor.is_const ? of_inputs : of_outputs)) {
            return false;
        }
        has_input = has_input || tensor.is_const;
    }
    return has_input;
}

bool decode_tensor_infos(struct op *op, const struct launch *launch)
{
    return decode(op, launch, CERTAINTY_EXACT, CERTAINTY_EXACT);
}

/* It reads only the triangle that it keeps. In place, it writes only the other one. */
bool decode_triangle(struct op *op, const struct launch *launch)
{
    if (!decode(op, launch, CERTAINTY_INFERRED, CERTAINTY_EXACT)) {
        return false;
    }
    if (op->access_count == 2 && op->accesses[0].view.base == op->accesses[1].view.base) {
        op->accesses[0].direction = UPDATES;
        op->accesses[0].certainty = CERTAINTY_INFERRED;
    }
    return true;
}

/* The host has set the indexed axis to size 1, so the sizes do not say how far the kernel goes. */
bool decode_tensor_info_locations(struct op *op, const struct launch *launch)
{
    return decode(op, launch, CERTAINTY_LOCATED, CERTAINTY_LOCATED);
}

/* The target has one slice for each index. */
bool decode_index_select(struct op *op, const struct launch *launch)
{
    enum {
        TARGET,
        SOURCE,
        INDICES,
        TARGET_AXIS
    };
    struct packed_tensor tensors[TARGET_AXIS];
    for (size_t i = 0; i < COUNT_OF(tensors); i++) {
        if (!is_info(launch, i) || !read_info(launch, i, &tensors[i]) ||
            tensors[i].is_const != (i != TARGET)) {
            return false;
        }
    }
    uint64_t axis = launch_read_whole(launch, TARGET_AXIS);
    if (axis >= tensors[TARGET].rank || tensors[TARGET].axes[axis].count != 1) {
        return false;
    }
    for (size_t i = 0; i < tensors[INDICES].rank; i++) {
        tensors[TARGET].axes[axis].count *= tensors[INDICES].axes[i].count;
    }
    return add_info(op, &tensors[TARGET], CERTAINTY_EXACT) &&
           add_info(op, &tensors[SOURCE], CERTAINTY_LOCATED) &&
           add_info(op, &tensors[INDICES], CERTAINTY_EXACT);
}

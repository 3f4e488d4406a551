/*
 * torch.cat. Its kernels take (output, inputs, output shape, axis, axis stride), where `inputs` is
 * a struct of arrays with one entry for each row of the grid.
 */
#include "common/launch/kernel_name.h"
#include "reducers/memory/memory.h"
#include "reducers/operands/families.h"

enum {
    OUTPUT,
    INPUTS,
    OUTPUT_SHAPE,
    AXIS,
    AXIS_STRIDE,
    PARAMETER_COUNT
};
enum {
    ELEMENT_TYPE,
    INDEX_TYPE,
    RANK,
    BATCH_SIZE,
    STRIDED_COUNT,
    VECTOR_BYTES,
    VECTOR_ELEMENTS
};
enum column {
    OFFSETS,
    AXIS_SIZES,
    ELEMENT_COUNTS,
    COLUMN_COUNT
};
enum {
    POINTER_SIZE = 8,
    INDEX_SIZE = 4,
    MAX_RANK = 4,
    SHAPE_SIZE = 2 * MAX_RANK * INDEX_SIZE
};

struct cat {
    const struct launch *launch;
    uint64_t element_size;
    uint64_t rank;
    uint64_t batch_size;
    uint64_t strided_count;
    uint64_t vector_elements; /* 0 unless the output is counted in vectors */
    uint64_t axis;
    enum dtype dtype;
};

static uint64_t column_offset(const struct cat *cat, enum column column)
{
    return cat->batch_size * (POINTER_SIZE + (uint64_t)column * INDEX_SIZE);
}

static uint64_t cell(const struct cat *cat, enum column column, uint64_t input)
{
    return launch_read(cat->launch, INPUTS, column_offset(cat, column) + input * INDEX_SIZE,
                       INDEX_SIZE);
}

/* A shape is sizes and then strides. The size along the axis is the input's own. */
static bool view_in_shape(const struct cat *cat, size_t parameter, uint64_t shape_offset,
                          uint64_t axis_size, uint64_t unit, struct view *view)
{
    struct axis axes[MAX_RANK];
    for (uint64_t i = 0; i < cat->rank; i++) {
        uint64_t size =
            launch_read(cat->launch, parameter, shape_offset + i * INDEX_SIZE, INDEX_SIZE);
        uint64_t stride = launch_read(cat->launch, parameter,
                                      shape_offset + (MAX_RANK + i) * INDEX_SIZE, INDEX_SIZE);
        axes[i] = (struct axis){i == cat->axis ? axis_size : size, (int64_t)(stride * unit)};
    }
    return view_of_array(view, view->base, unit, axes, cat->rank);
}

static bool add_source(struct op *op, const struct cat *cat, uint64_t input, uint64_t bytes)
{
    uint64_t flags = column_offset(cat, COLUMN_COUNT);
    struct view view =
        view_of_bytes(launch_read(cat->launch, INPUTS, input * POINTER_SIZE, POINTER_SIZE), bytes);
    bool is_strided =
        cat->strided_count > 1 && launch_read(cat->launch, INPUTS, flags + input, 1) == 0;
    uint64_t shape = flags + cat->batch_size + input * SHAPE_SIZE;
    if (is_strided && !view_in_shape(cat, INPUTS, shape, cell(cat, AXIS_SIZES, input),
                                     cat->element_size, &view)) {
        return false;
    }
    op_add_exact(op, view, cat->dtype, READS);
    return true;
}

static bool add_target(struct op *op, const struct cat *cat, uint64_t input, uint64_t bytes)
{
    uint64_t axis_stride = launch_read_whole(cat->launch, AXIS_STRIDE);
    uint64_t axis_size = cell(cat, AXIS_SIZES, input);
    uint64_t unit = cat->element_size;
    if (cat->vector_elements != 0) {
        axis_size = axis_size * axis_stride / cat->vector_elements;
        unit *= cat->vector_elements;
    }
    struct view view = {.base = launch_read_whole(cat->launch, OUTPUT) +
                                cell(cat, OFFSETS, input) * axis_stride * cat->element_size};
    if (!view_in_shape(cat, OUTPUT_SHAPE, 0, axis_size, unit, &view) || view_size(&view) != bytes) {
        return false;
    }
    op_add_exact(op, view, cat->dtype, WRITES);
    return true;
}

static bool has_expected_layout(const struct cat *cat)
{
    const struct kernel *kernel = cat->launch->kernel;
    uint64_t inputs_size =
        column_offset(cat, COLUMN_COUNT) + cat->batch_size + cat->strided_count * SHAPE_SIZE;
    return kernel->parameter_count == PARAMETER_COUNT && cat->element_size != 0 &&
           cat->rank <= MAX_RANK && kernel->parameters[INPUTS].size == inputs_size &&
           kernel->parameters[OUTPUT_SHAPE].size == SHAPE_SIZE &&
           cat->launch->grid[1] <= cat->batch_size;
}

static struct element element_born_at(uint64_t address)
{
    const struct buffer *buffer = memory_buffer_at(address);
    return buffer != NULL ? buffer->tensor.element : (struct element){DTYPE_UNKNOWN, 0};
}

/*
 * The kernel's elements are OpaqueType<size>, so their type is that of the tensors. A tensor can be
 * viewed as another type, which shows as a disagreement.
 */
static enum dtype agreed_dtype(const struct cat *cat)
{
    struct element output = element_born_at(launch_read_whole(cat->launch, OUTPUT));
    for (uint64_t input = 0; input < cat->launch->grid[1]; input++) {
        struct element source =
            element_born_at(launch_read(cat->launch, INPUTS, input * POINTER_SIZE, POINTER_SIZE));
        if (source.size != 0 && source.dtype != output.dtype) {
            return DTYPE_UNKNOWN;
        }
    }
    return output.size == cat->element_size ? output.dtype : DTYPE_UNKNOWN;
}

/* The parts never overlap. When they fill the range that they span, one scan does for them all. */
static void join_targets(struct op *op, enum dtype dtype)
{
    struct range span = {UINT64_MAX, 0};
    uint64_t bytes = 0;
    for (size_t i = 0; i < op->access_count; i++) {
        const struct access *access = &op->accesses[i];
        if (access->direction == WRITES) {
            span.start = min_u64(span.start, view_range(&access->view).start);
            span.end = max_u64(span.end, view_range(&access->view).end);
            bytes += view_size(&access->view);
        }
    }
    if (bytes == 0 || bytes != span.end - span.start) {
        return;
    }
    size_t kept = 0;
    for (size_t i = 0; i < op->access_count; i++) {
        if (op->accesses[i].direction == READS) {
            op->accesses[kept++] = op->accesses[i];
        }
    }
    op->access_count = kept;
    op_add_exact(op, view_of_bytes(span.start, bytes), dtype, WRITES);
}

bool decode_cat(struct op *op, const struct launch *launch)
{
    struct span arguments = launch->kernel->signature.template_arguments;
    struct cat cat = {
        .launch = launch,
        .element_size = span_number(span_first_arguments(span_item(arguments, ELEMENT_TYPE))),
        .rank = span_number(span_item(arguments, RANK)),
        .batch_size = span_number(span_item(arguments, BATCH_SIZE)),
        .strided_count = span_number(span_item(arguments, STRIDED_COUNT)),
        .vector_elements = span_number(span_item(arguments, VECTOR_ELEMENTS)),
        .axis = launch_read_whole(launch, AXIS),
    };
    if (cat.element_size == 0) {
        cat.element_size = element_of_type(span_item(arguments, ELEMENT_TYPE)).size;
    }
    if (!has_expected_layout(&cat)) {
        return false;
    }
    cat.dtype = agreed_dtype(&cat);
    for (uint64_t input = 0; input < launch->grid[1]; input++) {
        uint64_t bytes = cell(&cat, ELEMENT_COUNTS, input) * cat.element_size;
        if (bytes != 0 &&
            !(add_source(op, &cat, input, bytes) && add_target(op, &cat, input, bytes))) {
            return false;
        }
    }
    join_targets(op, cat.dtype);
    return true;
}

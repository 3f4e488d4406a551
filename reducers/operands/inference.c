#include "reducers/operands/inference.h"

#include "reducers/memory/memory.h"

enum {
    POINTER_SIZE = sizeof(uint64_t)
};

/* The launch's arguments, read once: each one's pointer or 0, and the integers that are not 0. */
static uint64_t *pointers;
static uint64_t *integers;
static size_t integer_count;
static size_t room;

/* Without a signature, any parameter of the right size may be one. */
static bool may_be_pointer(const struct parameter *parameter)
{
    return parameter->kind == PARAMETER_POINTER ||
           (parameter->kind == PARAMETER_UNTYPED && parameter->size == POINTER_SIZE);
}

/* When the kernel and the tensor disagree on the type, neither is trusted. */
static enum dtype agreed_dtype(const struct buffer *buffer, enum dtype declared)
{
    if (buffer->tensor.bytes == 0 || !dtype_is_float(declared)) {
        return declared;
    }
    return buffer->tensor.element.dtype == declared ? declared : DTYPE_UNKNOWN;
}

/* Whole elements, whose size is a power of two. */
static uint64_t bytes_left(const struct buffer *buffer, uint64_t address, uint64_t limit,
                           enum dtype dtype)
{
    uint64_t end = min_u64(buffer_range(buffer).end, limit);
    uint64_t size = end > address ? end - address : 0;
    return size & -(uint64_t)float_format_of(dtype)->size;
}

static struct view rest_of(const struct buffer *buffer, uint64_t address, enum dtype dtype)
{
    return view_of_bytes(address, bytes_left(buffer, address, UINT64_MAX, dtype));
}

void infer_located(struct op *op, uint64_t address, enum dtype dtype, enum direction direction)
{
    const struct buffer *buffer = memory_buffer_at(address);
    if (buffer == NULL) {
        op->has_unseen_inputs = true;
        return;
    }
    dtype = agreed_dtype(buffer, dtype);
    op_add(op, (struct access){
                   .view = rest_of(buffer, address, dtype),
                   .dtype = dtype,
                   .direction = direction,
                   .certainty = CERTAINTY_LOCATED,
               });
}

/* One array ends where the next of the same launch begins. */
static uint64_t next_pointer_above(const struct launch *launch, uint64_t address)
{
    uint64_t next = UINT64_MAX;
    for (size_t i = 0; i < launch->kernel->parameter_count; i++) {
        next = min_u64(next, pointers[i] > address ? pointers[i] : UINT64_MAX);
    }
    return next;
}

/* Without a signature, a word may as well be a float, but then it is no element count. */
static bool may_be_integer(const struct parameter *parameter)
{
    return parameter->kind == PARAMETER_INTEGER ||
           (parameter->kind == PARAMETER_UNTYPED && parameter->size == sizeof(int32_t));
}

void infer_begin(const struct launch *launch)
{
    size_t count = launch->kernel->parameter_count;
    if (count > room) {
        pointers = heap_grow(pointers, 0, 2 * count * sizeof(*pointers));
        integers = pointers + count;
        room = count;
    }
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        const struct parameter *parameter = &launch->kernel->parameters[i];
        const char *bytes = launch_bytes_of(launch, i);
        bool is_word = bytes != NULL && parameter->size <= sizeof(uint64_t);
        uint64_t word = is_word ? word_at(bytes, parameter->size) : 0;
        pointers[i] = may_be_pointer(parameter) ? word : 0;
        if (may_be_integer(parameter) && word != 0) {
            integers[found++] = word;
        }
    }
    integer_count = found;
}

bool launch_is_sized_for(const struct launch *launch, uint64_t elements)
{
    uint64_t threads = launch->grid[0] * launch->grid[1] * launch->grid[2] * launch->block_threads;
    bool has_smaller_size = false;
    for (size_t i = 0; i < integer_count; i++) {
        uint64_t size = integers[i];
        if (size == elements) {
            return true;
        }
        for (size_t j = 0; j < i; j++) {
            if (size * integers[j] == elements) {
                return true;
            }
        }
        has_smaller_size = has_smaller_size || size < elements;
    }
    return !has_smaller_size && threads >= elements && threads < elements + launch->block_threads;
}

/* Whether leaving const off a pointer says that the kernel writes through it. */
static bool marks_its_inputs(const struct kernel *kernel)
{
    size_t pointer_count = 0;
    for (size_t i = 0; i < kernel->parameter_count; i++) {
        if (kernel->parameters[i].points_to_const) {
            return true;
        }
        pointer_count += kernel->parameters[i].kind == PARAMETER_POINTER;
    }
    return pointer_count == 1;
}

enum direction traced_direction(const struct kernel *kernel, size_t index)
{
    uint64_t bit = index < MAX_TRACED_PARAMETERS ? UINT64_C(1) << index : 0;
    return (kernel->uses.loaded & bit ? READS : 0) | (kernel->uses.stored & bit ? WRITES : 0);
}

/* Inductor fills one buffer with several kernels, and leaves padding between rows. */
static void settle_traced(struct access *access, enum direction traced, bool is_born_for_launch)
{
    bool writes_all = traced == WRITES && access->certainty == CERTAINTY_INFERRED;
    access->direction = writes_all ? WRITES : traced | READS;
    access->certainty = is_born_for_launch ? CERTAINTY_INFERRED : access->certainty;
}

bool may_hold_pointers(struct element element)
{
    return !dtype_is_float(element.dtype) &&
           (element.size <= sizeof(char) || element.size >= POINTER_SIZE);
}

static void add_pointer(struct op *op, const struct launch *launch, size_t index)
{
    const struct parameter *parameter = &launch->kernel->parameters[index];
    uint64_t address = pointers[index];
    const struct buffer *buffer = memory_buffer_at(address);
    if (buffer == NULL) {
        /* It may be a peer's memory, or a variable of the kernel's module. */
        op->has_unseen_inputs |= dtype_is_float(parameter->element.dtype);
        op->may_follow_pointers |= parameter->points_to_pointers;
        return;
    }
    uint64_t end = next_pointer_above(launch, address);
    struct element element =
        parameter->kind == PARAMETER_UNTYPED ? buffer->tensor.element : parameter->element;
    op->may_follow_pointers |= may_hold_pointers(element);
    /* The kernel may wait for a peer's write, which no scan ahead of it can see. */
    op->has_unseen_inputs |= buffer->is_shared;
    enum dtype dtype = agreed_dtype(buffer, element.dtype);
    uint64_t bytes = bytes_left(buffer, address, end, dtype);
    if (bytes == 0) {
        return;
    }
    struct access *access = op_next_access(op);
    *access = (struct access){
        .view = {.base = address, .run = bytes},
        .dtype = dtype,
        .direction = parameter->points_to_const ? READS : UPDATES,
        .certainty = CERTAINTY_LOCATED,
    };
    if (element.size != 0 && launch_is_sized_for(launch, bytes / element.size)) {
        access->certainty = CERTAINTY_INFERRED;
    }

    bool is_whole_tensor = buffer->tensor.bytes != 0 && bytes == buffer->tensor.bytes;
    bool is_born_for_launch = buffer_is_fresh(buffer) && is_whole_tensor;
    enum direction traced = traced_direction(launch->kernel, index);
    if (traced != 0) {
        settle_traced(access, traced, is_born_for_launch);
    } else if (access->direction == UPDATES && is_born_for_launch) {
        access->direction = WRITES;
        access->certainty = CERTAINTY_INFERRED;
    } else if (access->direction == UPDATES && !buffer_is_fresh(buffer)) {
        access->may_only_read = !marks_its_inputs(launch->kernel);
    }
}

/* Padding in a struct may hold a stale pointer, so a word found there is grounds for nothing. */
static void add_sniffed_pointer(struct op *op, uint64_t word)
{
    const struct buffer *buffer = memory_buffer_at(word);
    if (buffer == NULL) {
        return;
    }
    op->has_unseen_inputs = true;
    op->may_follow_pointers |= may_hold_pointers(buffer->tensor.element);
    op_add(op, (struct access){
                   .view = rest_of(buffer, buffer->node.range.start, DTYPE_UNKNOWN),
                   .direction = UPDATES,
                   .certainty = CERTAINTY_UNKNOWN,
               });
}

void infer_word(struct op *op, const struct launch *launch, size_t index, size_t offset)
{
    const struct parameter *parameter = &launch->kernel->parameters[index];
    if (pointers[index] != 0) {
        add_pointer(op, launch, index);
        op->has_unseen_inputs |= parameter->points_to_pointers;
    } else if (parameter->kind == PARAMETER_AGGREGATE || parameter->kind == PARAMETER_UNTYPED) {
        add_sniffed_pointer(op, launch_read(launch, index, offset, POINTER_SIZE));
    }
}

void infer_footprint(struct op *op, const struct launch *launch)
{
    infer_begin(launch);
    for (size_t i = 0; i < launch->kernel->parameter_count; i++) {
        const struct parameter *parameter = &launch->kernel->parameters[i];
        for (size_t offset = 0; offset + POINTER_SIZE <= parameter->size; offset += POINTER_SIZE) {
            infer_word(op, launch, i, offset);
        }
        if (parameter->kind == PARAMETER_FLOAT &&
            launch_has_nonfinite(launch, i, parameter->element.dtype)) {
            op->effect = EFFECT_MOVE; /* it was handed the inf or NaN that it writes */
        }
    }
    if (op->access_count == 0) {
        op->has_unseen_inputs = true;
        op->may_follow_pointers = true;
    }
}

#include "reducers/operands/tensor_lists.h"

#include "common/launch/kernel_name.h"
#include "reducers/memory/memory.h"
#include "reducers/operands/footprint.h"
#include "reducers/operands/operator_tensors.h"

enum {
    MAX_LISTS = 5,
    TORCH_CHUNK_ELEMENTS = 65536,
    DEEPSPEED_ADAM_LISTS = 4,
    DEEPSPEED_CHUNK_PARAMETER = 0,
    DEEPSPEED_LISTS_PARAMETER = 2
};
enum {
    POINTER_SIZE = 8,
    INDEX_SIZE = 4,
    WIDEST_SCALAR_SIZE = 16
};

/* Where things are in the parameter that holds the lists. The functor is the next one. */
struct lists {
    const struct launch *launch;
    struct operator_call *call;
    struct element element; /* without an operator, that of every list */
    size_t parameter;
    uint64_t depth;
    uint64_t chunk_elements;
    uint64_t max_tensors;
    uint64_t max_blocks;
    uint64_t tensor_index_size;
    uint64_t count_size;
    uint64_t counts_offset;
    uint64_t steps_offset; /* 0 unless each tensor has a step counter */
    uint64_t tensor_of_block_offset;
    uint64_t chunk_of_block_offset;
};

/* The arrays go by the number of lists. */
struct capacity {
    uint64_t tensors[MAX_LISTS];
    uint64_t tensors_with_scalars[MAX_LISTS];
    uint64_t tensors_with_widest_scalars[MAX_LISTS];
    uint64_t blocks;
    uint64_t tensor_index_size;
};

/* For 4 kB of parameters, and for the 32 kB that newer builds for CUDA 13 use. */
static const struct capacity CAPACITIES[] = {
    {
        .tensors = {110, 64, 48, 36, 30},
        .tensors_with_scalars = {96, 64, 48, 36, 30},
        .tensors_with_widest_scalars = {72, 60, 48, 36, 30},
        .blocks = 320,
        .tensor_index_size = sizeof(uint8_t),
    },
    {
        .tensors = {770, 448, 336, 252, 210},
        .tensors_with_scalars = {672, 448, 336, 252, 210},
        .tensors_with_widest_scalars = {504, 420, 336, 252, 210},
        .blocks = 2240,
        .tensor_index_size = sizeof(uint16_t),
    },
};

static uint64_t read_at(const struct lists *lists, uint64_t offset, uint64_t index, size_t size)
{
    return launch_read(lists->launch, lists->parameter, offset + index * size, size);
}

static uint64_t end_of_chunks(const struct lists *lists)
{
    return lists->chunk_of_block_offset + lists->max_blocks * INDEX_SIZE;
}

static bool read_layout(const struct parameter *metadata, const struct capacity *capacity,
                        struct lists *lists)
{
    struct span arguments = span_first_arguments(metadata->type);
    bool has_scalars = span_contains(metadata->type, "TensorListScalarListMetadata<");
    lists->depth = span_number(span_item(arguments, has_scalars ? 1 : 0));
    if (!span_contains(metadata->type, "TensorList") || lists->depth < 1 ||
        lists->depth > MAX_LISTS) {
        return false;
    }
    uint64_t row = lists->depth - 1;
    uint64_t scalar_size = has_scalars ? element_of_type(span_item(arguments, 0)).size : 0;
    lists->max_tensors = has_scalars ? capacity->tensors_with_scalars[row] : capacity->tensors[row];
    if (scalar_size == WIDEST_SCALAR_SIZE) {
        lists->max_tensors = capacity->tensors_with_widest_scalars[row];
    }
    lists->max_blocks = capacity->blocks;
    lists->tensor_index_size = capacity->tensor_index_size;
    lists->counts_offset = lists->depth * lists->max_tensors * POINTER_SIZE;
    uint64_t next = lists->counts_offset + lists->max_tensors * lists->count_size;
    if (has_scalars) {
        next += lists->max_tensors * scalar_size;
    } else if (span_contains(metadata->type, "FusedOptimizerTensorListMetadata<")) {
        lists->steps_offset = next;
        next += lists->max_tensors * POINTER_SIZE;
    }
    lists->tensor_of_block_offset = next;
    lists->chunk_of_block_offset = next + lists->max_blocks * lists->tensor_index_size;
    /* At most one more word follows. Builds with other limits have another size. */
    return metadata->size >= end_of_chunks(lists) &&
           metadata->size <= end_of_chunks(lists) + POINTER_SIZE;
}

static bool find_lists(const struct launch *launch, struct lists *lists)
{
    const struct kernel *kernel = launch->kernel;
    *lists = (struct lists){
        .launch = launch, .chunk_elements = TORCH_CHUNK_ELEMENTS, .count_size = sizeof(int64_t)};
    if (kernel->parameter_count > 0 &&
        kernel->parameters[DEEPSPEED_CHUNK_PARAMETER].kind == PARAMETER_INTEGER) {
        lists->parameter = DEEPSPEED_LISTS_PARAMETER;
        lists->chunk_elements = launch_read_whole(launch, DEEPSPEED_CHUNK_PARAMETER);
        lists->count_size = kernel->parameters[DEEPSPEED_CHUNK_PARAMETER].size;
    }
    if (kernel->parameter_count <= lists->parameter + 1) {
        return false;
    }
    for (size_t i = 0; i < COUNT_OF(CAPACITIES); i++) {
        if (read_layout(&kernel->parameters[lists->parameter], &CAPACITIES[i], lists)) {
            return launch->grid[0] <= lists->max_blocks;
        }
    }
    return false;
}

static uint64_t tensor_of_block(const struct lists *lists, uint64_t block)
{
    return read_at(lists, lists->tensor_of_block_offset, block, lists->tensor_index_size);
}

/* It is no operator. Other libraries' functors of this name give some lists another type. */
static bool is_deepspeed_adam(struct lists *lists)
{
    const struct kernel *kernel = lists->launch->kernel;
    struct span arguments = span_first_arguments(kernel->parameters[lists->parameter + 1].type);
    lists->element = element_of_type(span_item(arguments, 0));
    return strstr(kernel->name, "<AdamFunctor>") != NULL && lists->element.size != 0 &&
           !dtype_is_float(element_of_type(span_item(arguments, 1)).dtype) &&
           lists->depth == DEEPSPEED_ADAM_LISTS && lists->parameter != 0;
}

/* The whole tensor in that list, and the size of its elements. False if it is not known. */
static bool find_use(const struct lists *lists, uint64_t list, uint64_t data, struct access *use,
                     uint64_t *element_size)
{
    if (lists->call == NULL) {
        bool are_gradients = list == 0;
        *element_size = lists->element.size;
        *use = (struct access){.view = view_of_bytes(data, VIEW_TOO_LARGE),
                               .dtype = lists->element.dtype,
                               .direction = are_gradients ? READS : UPDATES};
        return memory_allocation_at(data) != NULL;
    }
    const struct operator_tensor *tensor = operator_tensor_at(lists->call, data);
    if (tensor == NULL) {
        return false;
    }
    const struct buffer *block = memory_block_at(data);
    /* The first step of SGD takes empty buffers for its momentum. */
    bool is_new = !tensor->is_in_list || (block != NULL && block_is_unwritten(block));
    *element_size = tensor->element_size;
    *use = tensor->access;
    use->certainty = lists->call->may_skip ? CERTAINTY_NAMED : CERTAINTY_EXACT;
    if (use->direction == UPDATES && is_new && !lists->call->may_skip) {
        use->direction = WRITES;
    }
    return true;
}

/* A tensor of one element is used by every chunk. */
static bool add_chunks(struct op *op, const struct lists *lists, uint64_t list, uint64_t tensor,
                       struct range chunks)
{
    uint64_t data = read_at(lists, 0, list * lists->max_tensors + tensor, POINTER_SIZE);
    struct access access;
    uint64_t size = 0;
    if (!find_use(lists, list, data, &access, &size)) {
        return false;
    }
    uint64_t count = read_at(lists, lists->counts_offset, tensor, lists->count_size);
    uint64_t first = min_u64(chunks.start * lists->chunk_elements, count);
    uint64_t last = min_u64(chunks.end * lists->chunk_elements, count);
    if (view_size(&access.view) > size) {
        access.view = view_of_bytes(data + first * size, (last - first) * size);
    }
    access.group = (uint32_t)tensor + 1;
    /* A kernel that reads its only list takes each tensor's norm or maximum. */
    access.flow = lists->depth == 1 && access.direction == READS ? FLOW_SUMMED : FLOW_IN_ORDER;
    access.summed = (struct axis){last - first, (int64_t)size};
    op_add(op, access);
    return count < VIEW_TOO_LARGE / WIDEST_SCALAR_SIZE && fits_its_block(&access.view);
}

static bool add_tensor(struct op *op, const struct lists *lists, uint64_t tensor,
                       struct range chunks)
{
    for (uint64_t list = 0; list < lists->depth; list++) {
        if (!add_chunks(op, lists, list, tensor, chunks)) {
            return false;
        }
    }
    if (lists->steps_offset != 0) {
        uint64_t step = read_at(lists, lists->steps_offset, tensor, POINTER_SIZE);
        op_add(op, (struct access){.view = view_of_bytes(step, sizeof(float)),
                                   .dtype = DTYPE_F32,
                                   .direction = READS,
                                   .certainty = CERTAINTY_NAMED});
    }
    return true;
}

size_t tensor_lists_footprint(struct op *op, const struct launch *launch)
{
    struct lists lists;
    if (strstr(launch->kernel->name, "multi_tensor_apply_kernel") == NULL ||
        !find_lists(launch, &lists)) {
        return 0;
    }
    bool is_adam = is_deepspeed_adam(&lists);
    lists.call = is_adam ? NULL : operator_with_tensors(launch);
    if (!is_adam && (lists.call == NULL || !lists.call->kind->is_builtin)) {
        return 0;
    }
    /* A tensor's blocks are consecutive, and so are their chunks. */
    uint64_t blocks = launch->grid[0];
    for (uint64_t block = 0, end = 0; block < blocks; block = end) {
        uint64_t tensor = tensor_of_block(&lists, block);
        uint64_t chunk = read_at(&lists, lists.chunk_of_block_offset, block, INDEX_SIZE);
        end = block + 1;
        while (end < blocks && tensor_of_block(&lists, end) == tensor) {
            end++;
        }
        if (!add_tensor(op, &lists, tensor, (struct range){chunk, chunk + (end - block)})) {
            op->access_count = 0;
            return 0;
        }
    }
    return lists.parameter + 1;
}

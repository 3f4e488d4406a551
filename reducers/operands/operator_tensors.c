#include "reducers/operands/operator_tensors.h"

#include "common/containers/table.h"
#include "reducers/memory/memory.h"

enum {
    /* Lists may hold thousands of tensors, and each is looked for. */
    FEWEST_TO_INDEX = 32
};

struct operator_call *operator_with_tensors(const struct launch *launch)
{
    struct operator_call *call = launch->operator_call;
    if (call == NULL) {
        return NULL;
    }
    call->has_needed_tensors = true;
    return call->knows_tensors ? call : NULL;
}

static void describe_newborn(struct operator_tensor *newborn, const struct operator_call *call,
                             const struct buffer *block)
{
    const struct tensor *tensor = &block->tensor;
    struct range range = buffer_range(block);
    bool has_lower_rank = call->argument_count > 0 && tensor->shape.is_known &&
                          tensor->shape.rank < call->arguments[0].rank;
    newborn->element_size = tensor->element.size;
    newborn->access = (struct access){
        .view = view_of_bytes(range.start, range.end - range.start),
        .dtype = tensor->bytes != 0 ? tensor->element.dtype : DTYPE_OTHER,
        .direction = block->is_written ? UPDATES : WRITES,
        .certainty = CERTAINTY_NAMED,
        .is_padded_with_inf = call->kind->pads_log_sums && has_lower_rank,
    };
}

/* The arguments come first. */
static struct operator_tensor *tensor_numbered(struct operator_call *call, size_t number)
{
    return number < call->argument_count ? &call->arguments[number]
                                         : &call->newborns[number - call->argument_count];
}

/* A guess at the number of the tensor that starts there. */
static size_t number_in_index(struct operator_call *call, uint64_t address)
{
    static struct table numbers;
    static const struct operator_call *owner;
    if (owner != call || call->indexed_count == 0) {
        table_free(&numbers);
        numbers = (struct table){0};
        owner = call;
        call->indexed_count = 0;
    }
    while (call->indexed_count < call->argument_count + call->newborn_count) {
        uint64_t data = tensor_numbered(call, call->indexed_count++)->data;
        if (table_get(&numbers, data) == NULL) {
            table_put(&numbers, data, (void *)call->indexed_count);
        }
    }
    return (uintptr_t)table_get(&numbers, address) - 1;
}

static struct operator_tensor *tensor_starting_at(struct operator_call *call, uint64_t address)
{
    size_t count = call->argument_count + call->newborn_count;
    size_t guess = count >= FEWEST_TO_INDEX ? number_in_index(call, address) : count;
    if (guess < count && tensor_numbered(call, guess)->data == address) {
        return tensor_numbered(call, guess);
    }
    for (size_t i = 0; i < count; i++) {
        if (tensor_numbered(call, i)->data == address) {
            return tensor_numbered(call, i);
        }
    }
    return NULL;
}

/* Most words in a launch's parameters are no address, so this leaves the memory map alone. */
struct operator_tensor *operator_tensor_at(struct operator_call *call, uint64_t address)
{
    if (!range_holds(call->bounds, address)) {
        return NULL;
    }
    struct operator_tensor *found = tensor_starting_at(call, address);
    for (size_t i = 0; i < call->argument_count + call->newborn_count && found == NULL; i++) {
        struct operator_tensor *tensor = tensor_numbered(call, i);
        found = range_holds(view_range(&tensor->access.view), address) ? tensor : NULL;
    }
    if (found == NULL || !found->is_newborn) {
        return found;
    }
    const struct buffer *block = memory_buffer_at(found->data);
    if (block != NULL) {
        describe_newborn(found, call, block);
    }
    return block != NULL ? found : NULL;
}

#include "reducers/operands/operator_footprint.h"

#include "reducers/memory/memory.h"
#include "reducers/operands/footprint.h"
#include "reducers/operands/inference.h"

enum {
    POINTER_SIZE = sizeof(uint64_t),
    LOWEST_DEVICE_ADDRESS = 1 << 20
};

/* What a launch was given of one tensor. */
struct mention {
    struct operator_tensor *tensor;
    bool is_start;
    bool may_write;
};

static struct mention *mentions;
static size_t mention_count;
static size_t mention_capacity;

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

/* Lists are mostly asked about in order, so the search goes on from the last answer. */
static struct operator_tensor *argument_starting_at(struct operator_call *call, uint64_t address)
{
    static size_t last;
    for (size_t i = 1; i <= call->argument_count; i++) {
        size_t index = (last + i) % call->argument_count;
        if (call->arguments[index].data == address) {
            last = index;
            return &call->arguments[index];
        }
    }
    return NULL;
}

struct operator_tensor *operator_tensor_at(struct operator_call *call, uint64_t address)
{
    const struct buffer *buffer =
        address >= LOWEST_DEVICE_ADDRESS ? memory_buffer_at(address) : NULL;
    struct operator_tensor *found = buffer != NULL ? argument_starting_at(call, address) : NULL;
    for (size_t i = 0; i < call->argument_count && buffer != NULL && found == NULL; i++) {
        if (range_holds(view_range(&call->arguments[i].access.view), address)) {
            found = &call->arguments[i];
        }
    }
    for (size_t i = 0; i < call->newborn_count && buffer != NULL && found == NULL; i++) {
        if (call->newborns[i].data == buffer->node.range.start) {
            found = &call->newborns[i];
            describe_newborn(found, call, buffer);
        }
    }
    return found;
}

static struct mention *mention_of(const struct operator_tensor *tensor)
{
    for (size_t i = mention_count; i-- > 0;) {
        if (mentions[i].tensor == tensor) {
            return &mentions[i];
        }
    }
    return NULL;
}

static void note_mention(struct operator_tensor *tensor, bool is_start, bool may_write)
{
    struct mention *mention = mention_of(tensor);
    if (mention == NULL) {
        mentions = heap_make_room(mentions, mention_count, &mention_capacity, sizeof(*mentions));
        mention = &mentions[mention_count++];
        *mention = (struct mention){.tensor = tensor};
    }
    mention->is_start |= is_start;
    mention->may_write |= may_write;
}

/* One address may be that of several arguments, as of an input that is the output too. */
static bool note_pointer(struct operator_call *call, uint64_t address, bool may_write)
{
    struct operator_tensor *tensor = operator_tensor_at(call, address);
    if (tensor == NULL) {
        return false;
    }
    for (size_t i = 0; i < call->argument_count; i++) {
        if (call->arguments[i].data == address) {
            note_mention(&call->arguments[i], true, may_write);
        }
    }
    note_mention(tensor, tensor->data == address, may_write);
    return true;
}

static bool is_closed(const struct operator_call *call)
{
    return call->kind->is_builtin && !call->has_unread_tensors;
}

static void note_parameter(struct op *op, const struct launch *launch, size_t index)
{
    struct operator_call *call = launch->operator_call;
    const struct parameter *parameter = &launch->kernel->parameters[index];
    if (parameter->kind == PARAMETER_INTEGER || parameter->kind == PARAMETER_FLOAT) {
        return;
    }
    for (size_t offset = 0; offset + POINTER_SIZE <= parameter->size; offset += POINTER_SIZE) {
        uint64_t word = launch_read(launch, index, offset, POINTER_SIZE);
        /* In a built-in operator's struct, any other address was left in the padding. */
        if (word != 0 && !note_pointer(call, word, !parameter->points_to_const) &&
            (!is_closed(call) || parameter->kind == PARAMETER_POINTER)) {
            infer_word(op, launch, index, offset);
        }
    }
}

static bool has_all_listed_inputs(const struct operator_call *call)
{
    for (size_t i = 0; i < call->argument_count; i++) {
        const struct operator_tensor *argument = &call->arguments[i];
        if (argument->is_in_list && argument->access.direction == READS &&
            mention_of(argument) == NULL) {
            return false;
        }
    }
    return true;
}

/*
 * Several launches may each fill a part of an output, and the rest holds garbage meanwhile. So
 * scans from before and after are compared, until the kernel has been seen to fill its outputs.
 */
static void settle_first_write(struct op *op, const struct launch *launch,
                               const struct mention *mention, struct access *access)
{
    const struct operator_call *call = launch->operator_call;
    struct operator_tensor *tensor = mention->tensor;
    bool may_leave_gaps = call->is_indexed && call->kind->effect != EFFECT_COPY &&
                          view_size(&access->view) > tensor->element_size;
    if (dtype_is_float(access->dtype)) {
        access->direction = UPDATES;
        if (mention->is_start && !may_leave_gaps && !call->kind->skips_masked_tiles &&
            has_all_listed_inputs(call)) {
            tensor->first_writer = launch->kernel;
            op->outputs = &launch->kernel->outputs;
            access->direction = launch->kernel->outputs == OUTPUTS_FILLED ? WRITES : UPDATES;
        }
    }
    tensor->access.direction = UPDATES;
}

static void add_mentioned(struct op *op, const struct launch *launch, const struct mention *mention)
{
    struct operator_tensor *tensor = mention->tensor;
    struct access access = tensor->access;
    if (!mention->may_write || access.direction == READS) {
        /* An output that is only given to be read before it was written is not used. */
        access.certainty = access.direction == WRITES ? CERTAINTY_INFERRED : access.certainty;
        access.direction = READS;
    } else if (access.direction == WRITES) {
        settle_first_write(op, launch, mention, &access);
    } else if (tensor->first_writer != NULL) {
        kernel_note_output(tensor->first_writer, OUTPUTS_MAY_BE_PARTIAL);
    }
    const struct operator_kind *kind = launch->operator_call->kind;
    if (!kind->is_builtin && access.view.rank == 0 && tensor->element_size != 0 &&
        launch_is_sized_for(launch, access.view.run / tensor->element_size)) {
        access.certainty = CERTAINTY_NAMED;
    }
    /* Tensors of several types are packed as bytes. */
    if (kind->effect == EFFECT_COPY && tensor->element_size == 1 && access.dtype == DTYPE_OTHER) {
        access.dtype = DTYPE_UNKNOWN;
    }
    if (fits_its_block(&access.view)) {
        op_add(op, access);
    } else {
        op->has_unseen_inputs = true;
    }
}

static bool mentions_a_table(void)
{
    for (size_t i = 0; i < mention_count; i++) {
        const struct operator_tensor *tensor = mentions[i].tensor;
        if (may_hold_pointers((struct element){tensor->access.dtype, tensor->element_size})) {
            return true;
        }
    }
    return false;
}

static bool mentions_floats(void)
{
    for (size_t i = 0; i < mention_count; i++) {
        if (dtype_is_float(mentions[i].tensor->access.dtype)) {
            return true;
        }
    }
    return false;
}

/* Of those that the launch was not given. A guess only makes earlier scans of them stale. */
static void reach_through_table(struct op *op, struct operator_call *call,
                                const struct operator_tensor *listed)
{
    struct operator_tensor *tensor = operator_tensor_at(call, listed->data);
    if (tensor == NULL || mention_of(tensor) != NULL) {
        return;
    }
    if (call->kind->uses_tables) {
        note_mention(tensor, true, true);
    } else if (tensor->access.direction & WRITES && dtype_is_float(tensor->access.dtype)) {
        op_add(op, (struct access){.view = tensor->access.view,
                                   .direction = UPDATES,
                                   .certainty = CERTAINTY_UNKNOWN});
        op->has_unseen_inputs = true;
    }
}

void operator_footprint(struct op *op, const struct launch *launch, size_t first_parameter)
{
    struct operator_call *call = launch->operator_call;
    mention_count = 0;
    infer_begin(launch);
    for (size_t i = first_parameter; i < launch->kernel->parameter_count; i++) {
        note_parameter(op, launch, i);
    }
    bool has_table = mentions_a_table() || (mention_count == 0 && op->access_count == 0);
    op->may_follow_pointers = !is_closed(call) && (op->may_follow_pointers || has_table);
    if (call->kind->uses_tables || (has_table && !mentions_floats() && first_parameter == 0)) {
        for (size_t i = 0; i < call->argument_count; i++) {
            reach_through_table(op, call, &call->arguments[i]);
        }
        for (size_t i = 0; i < call->newborn_count; i++) {
            reach_through_table(op, call, &call->newborns[i]);
        }
    }
    for (size_t i = 0; i < mention_count; i++) {
        add_mentioned(op, launch, &mentions[i]);
    }
    op->has_unseen_inputs |= op->access_count == 0;
}

static bool is_in_footprint(const struct op *op, const struct view *view)
{
    for (size_t i = 0; i < op->access_count; i++) {
        if (range_overlaps(view_range(&op->accesses[i].view), view_range(view))) {
            return true;
        }
    }
    return false;
}

void operator_add_captures(struct op *op, const struct launch *launch)
{
    struct operator_call *call = launch->operator_call;
    for (size_t i = 0; call != NULL && i < call->argument_count; i++) {
        struct access access = call->arguments[i].access;
        if (access.view.run != 0 && (access.direction == READS || call->is_indexed) &&
            !is_in_footprint(op, &access.view) &&
            launch_mentions(launch, call->arguments[i].data)) {
            access.certainty = CERTAINTY_INDEXED;
            access.direction |= READS;
            op_add(op, access);
            call->has_needed_tensors = true;
        }
    }
}

#include "reducers/operands/operator_footprint.h"

#include "reducers/memory/memory.h"
#include "reducers/operands/footprint.h"
#include "reducers/operands/inference.h"

enum {
    POINTER_SIZE = sizeof(uint64_t),
    /* Past both of these, an output is scanned when it is next read, and not behind each launch. */
    RESCANS = 4,
    RESCANNED_BYTES = 16 << 20
};

/* What a launch was given of one tensor. */
struct mention {
    struct operator_tensor *tensor;
    bool is_start;
    bool may_write;
    bool surely_writes;
};

static struct mention *mentions;
static size_t mention_count;
static size_t mention_capacity;

static struct mention *mention_of(const struct operator_tensor *tensor)
{
    bool is_mentioned =
        tensor->mention < mention_count && mentions[tensor->mention].tensor == tensor;
    return is_mentioned ? &mentions[tensor->mention] : NULL;
}

static void note_mention(struct operator_tensor *tensor, bool is_start, enum direction known_use)
{
    struct mention *mention = mention_of(tensor);
    if (mention == NULL) {
        mentions = heap_make_room(mentions, mention_count, &mention_capacity, sizeof(*mentions));
        tensor->mention = mention_count++;
        mention = &mentions[tensor->mention];
        *mention = (struct mention){.tensor = tensor};
    }
    mention->is_start |= is_start;
    mention->may_write |= known_use != READS;
    mention->surely_writes |= known_use & WRITES;
}

/* One address may be that of several arguments, as of an input that is the output too. */
static bool note_pointer(struct operator_call *call, uint64_t address, enum direction known_use)
{
    struct operator_tensor *tensor = operator_tensor_at(call, address);
    if (tensor == NULL) {
        return false;
    }
    for (size_t i = 0; i < call->argument_count && !tensor->is_in_list; i++) {
        if (call->arguments[i].data == address) {
            note_mention(&call->arguments[i], true, known_use);
        }
    }
    note_mention(tensor, tensor->data == address, known_use);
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
    enum direction known_use =
        parameter->points_to_const ? READS : traced_direction(launch->kernel, index);
    for (size_t offset = 0; offset + POINTER_SIZE <= parameter->size; offset += POINTER_SIZE) {
        uint64_t word = launch_read(launch, index, offset, POINTER_SIZE);
        /* In a built-in operator's struct, any other address was left in the padding. */
        if (word != 0 && !note_pointer(call, word, known_use) &&
            (!is_closed(call) || parameter->kind == PARAMETER_POINTER)) {
            infer_word(op, launch, index, offset);
        }
    }
}

/* A long list is taken in several launches, of which each fills a part of the output. */
static bool has_part_of_a_list(const struct operator_call *call)
{
    bool has_some = false;
    bool lacks_some = false;
    for (size_t i = 0; i < call->argument_count; i++) {
        const struct operator_tensor *argument = &call->arguments[i];
        if (argument->is_in_list && argument->access.direction == READS) {
            has_some |= mention_of(argument) != NULL;
            lacks_some |= mention_of(argument) == NULL;
        }
    }
    return has_some && lacks_some;
}

/*
 * Several launches may each fill a part of an output, and the rest holds garbage meanwhile. So
 * scans from before and after are compared, until the kernel has been seen to fill its outputs.
 */
static enum direction first_write(struct op *op, struct kernel *kernel,
                                  struct operator_tensor *tensor, bool may_fill)
{
    tensor->access.direction = UPDATES;
    if (!dtype_is_float(tensor->access.dtype)) {
        return WRITES;
    }
    if (!may_fill) {
        return UPDATES;
    }
    tensor->first_writer = kernel;
    op->outputs = &kernel->outputs;
    return kernel->outputs == OUTPUTS_FILLED ? WRITES : UPDATES;
}

/* Its schema may leave a write out, and it may hand each kernel a slice. */
static void doubt_custom_operator(const struct launch *launch, const struct mention *mention,
                                  struct access *access)
{
    const struct operator_tensor *tensor = mention->tensor;
    bool is_declared =
        access->direction == WRITES || (access->direction & WRITES && !tensor->is_newborn);
    if (mention->is_start && access->view.rank == 0 && tensor->element_size != 0 &&
        launch_is_sized_for(launch, access->view.run / tensor->element_size)) {
        access->certainty = CERTAINTY_NAMED;
    } else {
        bool is_new = mention->is_start && access->direction == WRITES;
        access->certainty = is_new ? CERTAINTY_INFERRED : CERTAINTY_INDEXED;
    }
    if (mention->may_write && !is_declared) {
        access->direction = UPDATES;
        access->may_only_read = !mention->surely_writes;
    }
}

static void add_mentioned(struct op *op, const struct launch *launch, const struct mention *mention,
                          bool may_fill)
{
    const struct operator_kind *kind = launch->operator_call->kind;
    struct operator_tensor *tensor = mention->tensor;
    struct access access = tensor->access;
    if (!kind->is_builtin) {
        doubt_custom_operator(launch, mention, &access);
    }
    if (!mention->may_write || access.direction == READS) {
        /* An output that is only given to be read before it was written is not used. */
        access.certainty = access.direction == WRITES ? CERTAINTY_INFERRED : access.certainty;
        access.direction = READS;
    } else if (access.direction == WRITES) {
        access.direction = first_write(op, launch->kernel, tensor, may_fill && mention->is_start);
    } else if (tensor->first_writer != NULL) {
        kernel_note_output(tensor->first_writer, OUTPUTS_MAY_BE_PARTIAL);
    }
    tensor->writes += (access.direction & WRITES) != 0;
    bool has_used_up_scans = access.direction & WRITES && tensor->writes > RESCANS &&
                             tensor->writes * view_size(&access.view) > RESCANNED_BYTES;
    /* Tensors of several types are packed as bytes. */
    bool is_packed =
        kind->effect == EFFECT_COPY && tensor->element_size == 1 && access.dtype == DTYPE_OTHER;
    if (is_packed || (has_used_up_scans && dtype_is_float(access.dtype))) {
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
        note_mention(tensor, true, 0);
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
    bool may_fill =
        !call->kind->leaves_gaps && !call->has_deferred_launch && !has_part_of_a_list(call);
    for (size_t i = 0; i < mention_count; i++) {
        add_mentioned(op, launch, &mentions[i], may_fill);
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

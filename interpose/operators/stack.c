#include "interpose/operators/stack.h"

#include "interpose/operators/tensor.h"

enum {
    TAG_NONE,
    TAG_TENSOR
};

/* The start of c10::detail::ListImpl. */
struct boxed_list {
    const void *virtual_table;
    uint64_t references;
    const struct boxed_value *start;
    const struct boxed_value *end;
};

static struct operator_tensor *add_tensor(struct tensor_list *list)
{
    list->items = heap_make_room(list->items, list->count, &list->capacity, sizeof(*list->items));
    struct operator_tensor *tensor = &list->items[list->count++];
    *tensor = (struct operator_tensor){0};
    return tensor;
}

struct operator_frame *operators_push(struct operator_stack *stack, const void *record)
{
    stack->frames =
        heap_make_room(stack->frames, stack->depth, &stack->capacity, sizeof(*stack->frames));
    bool wants_newborns = stack->depth > 0 && operators_top(stack)->wants_newborns;
    struct operator_frame *frame = &stack->frames[stack->depth++];
    *frame = (struct operator_frame){
        .record = record,
        .wants_newborns = wants_newborns,
        .first_argument = stack->arguments.count,
        .first_newborn = stack->newborns.count,
    };
    return frame;
}

/* A flag that is set, a tensor on a GPU, or a list. */
static bool is_given(const struct argument *declared, const struct boxed_value *value)
{
    struct operator_tensor unused;
    if (value->tag == TAG_TENSOR) {
        return tensor_read(value->payload, &unused) != TENSOR_ABSENT;
    }
    return value->tag != TAG_NONE && (declared->is_list || value->flag);
}

static void take_tensor(struct operator_stack *stack, const struct argument *declared,
                        struct access use, const struct boxed_value *value)
{
    if (value->tag != TAG_TENSOR) {
        return;
    }
    struct operator_tensor *tensor = add_tensor(&stack->arguments);
    tensor->access = use;
    tensor->is_in_list = declared->is_list;
    tensor->handle = use.direction & WRITES && !declared->is_list ? value->payload : NULL;
    enum tensor_reading reading = tensor_read(value->payload, tensor);
    operators_top(stack)->call.has_unread_tensors |= reading == TENSOR_UNREADABLE;
    if (reading != TENSOR_READ && (reading != TENSOR_EMPTY || tensor->handle == NULL)) {
        stack->arguments.count--;
    }
}

static struct access use_of(const struct operator_call *call, const struct schema *schema,
                            const struct boxed_value *values, size_t index)
{
    const struct argument *declared = &schema->arguments[index];
    int condition = declared->writes_only_with;
    bool only_reads =
        condition != NO_ARGUMENT && !is_given(&schema->arguments[condition], &values[condition]);
    bool is_indexed = declared->is_indexed && call->is_indexed;
    return (struct access){
        .direction = only_reads ? READS : declared->direction,
        .certainty = is_indexed ? CERTAINTY_INDEXED : declared->certainty,
        .may_only_read = declared->may_only_read,
        .is_padded_with_inf = declared->is_log_sum,
    };
}

void operators_take_arguments(struct operator_stack *stack, const struct schema *schema,
                              const struct boxed_value *values)
{
    struct operator_call *call = &operators_top(stack)->call;
    call->knows_tensors = true;
    operators_top(stack)->wants_newborns = true;
    for (size_t i = 0; i < schema->argument_count; i++) {
        const struct argument *declared = &schema->arguments[i];
        if (declared->is_tensor && (declared->is_index || declared->can_skip) &&
            is_given(declared, &values[i])) {
            call->is_indexed |= declared->is_index;
            call->may_skip |= declared->can_skip;
        }
    }
    for (size_t i = 0; i < schema->argument_count; i++) {
        const struct argument *declared = &schema->arguments[i];
        if (!declared->is_tensor || values[i].tag == TAG_NONE) {
            continue;
        }
        struct access use = use_of(call, schema, values, i);
        const struct boxed_list *list = declared->is_list ? values[i].payload : NULL;
        const struct boxed_value *value = list != NULL ? list->start : &values[i];
        for (; value < (list != NULL ? list->end : &values[i + 1]); value++) {
            take_tensor(stack, declared, use, value);
        }
    }
}

/* An output that outlives its operator, and that no later launch may have written, was filled. */
static void credit_first_writers(struct operator_tensor *tensors, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (tensors[i].first_writer != NULL) {
            kernel_note_output(tensors[i].first_writer, OUTPUTS_FILLED);
            tensors[i].first_writer = NULL;
        }
    }
}

void operators_pop(struct operator_stack *stack)
{
    const struct operator_frame *frame = operators_top(stack);
    if (frame->call.has_needed_tensors) {
        credit_first_writers(stack->arguments.items + frame->first_argument,
                             stack->arguments.count - frame->first_argument);
        credit_first_writers(stack->newborns.items + frame->first_newborn,
                             stack->newborns.count - frame->first_newborn);
    }
    stack->arguments.count = frame->first_argument;
    if (--stack->depth == 0) {
        stack->newborns.count = 0;
    } else {
        operators_top(stack)->has_inner_ops |= frame->own_ops > 0 || frame->has_inner_ops;
    }
}

void operators_free(struct operator_stack *stack)
{
    heap_free(stack->frames);
    heap_free(stack->arguments.items);
    heap_free(stack->newborns.items);
}

void operators_note_block(struct operator_stack *stack, uint64_t address, uint64_t size)
{
    if (stack->depth > 0 && operators_top(stack)->wants_newborns) {
        struct operator_tensor *newborn = add_tensor(&stack->newborns);
        newborn->data = address;
        newborn->access.view = view_of_bytes(address, size);
        newborn->is_newborn = true;
    }
}

void operators_note_block_free(struct operator_stack *stack, uint64_t address)
{
    for (size_t i = stack->newborns.count; i-- > 0;) {
        struct operator_tensor *newborn = &stack->newborns.items[i];
        if (newborn->data != address) {
            continue;
        }
        if (newborn->first_writer != NULL) {
            kernel_note_output(newborn->first_writer, OUTPUTS_MAY_BE_PARTIAL);
        }
        *newborn = (struct operator_tensor){0};
        /* An operator that is written in Python may run a whole model. */
        if (i >= operators_top(stack)->first_newborn) {
            *newborn = stack->newborns.items[--stack->newborns.count];
        }
        return;
    }
}

/* A fill within a mean goes by the mean's name. Either may have a frame, or be only announced. */
static const char *name_within(const struct operator_kind *kind,
                               const struct operator_kind *announced,
                               const struct operator_frame *around)
{
    if (!kind->is_fill) {
        return kind->name;
    }
    const struct operator_kind *outer =
        announced == NULL && around != NULL ? around->call.kind : announced;
    return outer != NULL && outer->is_mean ? outer->name : kind->name;
}

const char *operators_note_work(struct operator_stack *stack, enum explanation explained_by)
{
    const struct operator_kind *announced = stack->announced;
    struct operator_frame *frame = operators_top(stack);
    stack->is_in_announced = announced != NULL && stack->announced_depth == stack->depth &&
                             stack->announced_form == explained_by;
    if (stack->announced_depth >= stack->depth) {
        stack->announced = NULL;
    }
    if (stack->is_in_announced) {
        if (frame != NULL) {
            frame->has_inner_ops = true;
        }
        return name_within(announced, stack->announced_before, frame);
    }
    if (frame == NULL || frame->call.kind == NULL) {
        return NULL;
    }
    frame->own_ops++;
    frame->explained_by = explained_by;
    return name_within(frame->call.kind, stack->announced, stack->depth > 1 ? frame - 1 : NULL);
}

static void take_in(struct operator_call *call, const struct operator_tensor *tensors, size_t count)
{
    struct range *bounds = &call->bounds;
    for (size_t i = 0; i < count; i++) {
        if (tensors[i].data != 0) {
            uint64_t end = view_range(&tensors[i].access.view).end;
            bounds->start = min_u64(bounds->start, tensors[i].data);
            bounds->end = max_u64(bounds->end, end);
            call->digest = hash_mix(call->digest + tensors[i].data, end);
        }
    }
}

struct operator_call *operators_ended_call(struct operator_stack *stack)
{
    struct operator_frame *frame = operators_top(stack);
    if (frame == NULL || frame->call.kind == NULL) {
        return NULL;
    }
    struct operator_call *call = &frame->call;
    if (!call->knows_tensors) {
        return call;
    }
    call->arguments = stack->arguments.items + frame->first_argument;
    call->argument_count = stack->arguments.count - frame->first_argument;
    call->newborns = stack->newborns.items + frame->first_newborn;
    call->newborn_count = stack->newborns.count - frame->first_newborn;
    for (size_t i = 0; i < call->argument_count; i++) {
        if (call->arguments[i].handle != NULL) {
            tensor_read(call->arguments[i].handle, &call->arguments[i]);
        }
    }
    return call;
}

struct operator_call *operators_current_call(struct operator_stack *stack)
{
    struct operator_call *call = operators_ended_call(stack);
    if (call != NULL && call->knows_tensors) {
        call->bounds = (struct range){UINT64_MAX, 0};
        call->digest = call->newborn_count;
        take_in(call, call->arguments, call->argument_count);
        take_in(call, call->newborns, call->newborn_count);
    }
    return call;
}

/* What the functors of multi_tensor_apply do: the foreach operations and the fused optimizers. */
#include <string.h>

#include "common/launch/kernel_name.h"
#include "reducers/operands/families.h"
#include "reducers/operands/inference.h"
#include "reducers/operands/tensor_lists.h"

enum {
    POINTER_SIZE = 8
};

struct functor {
    struct lists lists;
    struct span arguments;          /* of its template */
    const struct parameter *extras; /* the kernel's parameters after it */
    size_t extra_count;
};

static uint64_t read_extra(const struct functor *functor, size_t extra, size_t offset, size_t size)
{
    return launch_read(functor->lists.launch, functor->lists.parameter + 2 + extra, offset, size);
}

static uint64_t extra_value(const struct functor *functor, size_t extra)
{
    return read_extra(functor, extra, 0, functor->extras[extra].size);
}

static void add_scalar(struct op *op, uint64_t address, struct element element,
                       enum direction direction, enum certainty certainty)
{
    if (address != 0) {
        op_add(op, (struct access){.view = view_of_bytes(address, element.size),
                                   .dtype = element.dtype,
                                   .direction = direction,
                                   .certainty = certainty});
    }
}

/* Tensors of one element, such as a clipping factor or a learning rate. */
static void add_scalar_inputs(struct op *op, const struct functor *functor,
                              enum certainty certainty)
{
    for (size_t i = 0; i < functor->extra_count; i++) {
        if (functor->extras[i].kind == PARAMETER_POINTER) {
            add_scalar(op, extra_value(functor, i), functor->extras[i].element, READS, certainty);
        }
    }
}

/* Every list has the type that the functor names first. */
static struct list_uses same_use_of_all(const struct functor *functor, enum direction direction)
{
    struct list_uses uses = {.certainty = CERTAINTY_EXACT};
    struct element element = element_of_type(span_item(functor->arguments, 0));
    for (size_t i = 0; i < MAX_LISTS; i++) {
        uses.directions[i] = direction;
        uses.elements[i] = element;
    }
    return uses;
}

/* The loss scaler's check captures a flag that it may raise, and the factor to multiply by. */
static void add_unscale_captures(struct op *op, const struct functor *functor)
{
    const struct element single = {DTYPE_F32, sizeof(float)};
    if (functor->extra_count != 1 || !span_contains(functor->extras[0].type, "check_and_unscale")) {
        return;
    }
    /* nvcc's wrapper of a lambda keeps one pointer of its own after the captures. */
    if (functor->extras[0].size != 3 * (size_t)POINTER_SIZE) {
        op->has_unseen_inputs = true;
        return;
    }
    add_scalar(op, read_extra(functor, 0, 0, POINTER_SIZE), single, UPDATES, CERTAINTY_INFERRED);
    add_scalar(op, read_extra(functor, 0, POINTER_SIZE, POINTER_SIZE), single, READS,
               CERTAINTY_EXACT);
}

/* The template's arguments end in: lists, lists read, index of the list written. */
static bool decode_elementwise(struct op *op, const struct functor *functor)
{
    /* Only a copy names a second type, that of its source. */
    struct element source = element_of_type(span_item(functor->arguments, 1));
    size_t first_number = source.size != 0 ? 2 : 1;
    uint64_t depth = span_number(span_item(functor->arguments, first_number));
    uint64_t lists_read = span_number(span_item(functor->arguments, first_number + 1));
    uint64_t list_written = span_number(span_item(functor->arguments, first_number + 2));
    if (depth != functor->lists.depth || list_written >= depth) {
        return false;
    }
    struct list_uses uses = same_use_of_all(functor, 0);
    for (uint64_t list = 0; list < lists_read && list < depth; list++) {
        uses.directions[list] = READS;
        uses.elements[list] = source.size != 0 ? source : uses.elements[list];
    }
    uses.directions[list_written] |= WRITES;
    lists_add(op, &functor->lists, &uses);
    add_scalar_inputs(op, functor, CERTAINTY_EXACT);
    add_unscale_captures(op, functor);
    return true;
}

/* An addition of lists of two types. A third list takes the result, in the wider one. */
static bool decode_mixed(struct op *op, const struct functor *functor)
{
    enum {
        LEFT,
        RIGHT,
        RESULT
    };
    struct list_uses uses = same_use_of_all(functor, READS);
    uses.elements[RIGHT] = element_of_type(span_item(functor->arguments, RIGHT));
    if (uses.elements[RIGHT].size > uses.elements[LEFT].size) {
        uses.elements[RESULT] = uses.elements[RIGHT];
    }
    uses.directions[LEFT] = functor->lists.depth > RESULT ? READS : UPDATES;
    uses.directions[RESULT] = WRITES;
    lists_add(op, &functor->lists, &uses);
    return uses.elements[RIGHT].size != 0 && functor->lists.depth <= RESULT + 1;
}

/* addcmul or addcdiv whose first factor is one element. A fourth list takes the result. */
static bool decode_scalar_factor(struct op *op, const struct functor *functor)
{
    enum {
        INPUT,
        SCALAR,
        FACTOR,
        RESULT
    };
    struct list_uses uses = same_use_of_all(functor, READS);
    uses.has_one_element[SCALAR] = true;
    uses.directions[INPUT] = functor->lists.depth > RESULT ? READS : UPDATES;
    uses.directions[RESULT] = WRITES;
    lists_add(op, &functor->lists, &uses);
    return functor->lists.depth > FACTOR && functor->lists.depth <= RESULT + 1;
}

static bool decode_zero(struct op *op, const struct functor *functor)
{
    struct list_uses uses = same_use_of_all(functor, WRITES);
    lists_add(op, &functor->lists, &uses);
    return functor->lists.depth == 1 && functor->extra_count == 0;
}

/*
 * Takes (results, slots for each tensor). A block leaves its result in its chunk's slot. Newer
 * builds pack the slots, and take a table in device memory in place of the count.
 */
static bool decode_reduction(struct op *op, const struct functor *functor)
{
    const struct lists *lists = &functor->lists;
    if (lists->depth != 1 || functor->extra_count != 2 ||
        functor->extras[0].kind != PARAMETER_POINTER || functor->extras[0].element.size == 0) {
        return false;
    }
    struct list_uses uses = same_use_of_all(functor, READS);
    lists_add(op, lists, &uses);

    struct element element = functor->extras[0].element;
    if (functor->extras[1].kind != PARAMETER_INTEGER) {
        infer_located(op, extra_value(functor, 0), element.dtype, UPDATES);
        infer_located(op, extra_value(functor, 1), functor->extras[1].element.dtype, READS);
        return functor->extras[1].kind == PARAMETER_POINTER;
    }
    uint64_t blocks = lists->launch->grid[0];
    struct chunk first = lists_chunk_of_block(lists, 0);
    struct chunk last = lists_chunk_of_block(lists, blocks - 1);
    uint64_t start = first.tensor * extra_value(functor, 1) + first.index;
    uint64_t slots = last.tensor * extra_value(functor, 1) + last.index + 1 - start;
    op_add(op, (struct access){
                   .view = view_of_bytes(extra_value(functor, 0) + start * element.size,
                                         slots * element.size),
                   .dtype = element.dtype,
                   .direction = slots == blocks ? WRITES : UPDATES,
                   .certainty = slots == blocks ? CERTAINTY_EXACT : CERTAINTY_INFERRED,
               });
    return true;
}

/* The lists are weights, gradients and state. The parameters end in the loss scaler's two. */
static bool add_torch_optimizer(struct op *op, const struct functor *functor, struct list_uses uses,
                                bool state_is_new)
{
    enum {
        GRADIENTS = 1,
        FIRST_STATE = 2
    };
    size_t count = functor->extra_count;
    if (count < 2 || functor->extras[count - 2].kind != PARAMETER_POINTER ||
        functor->extras[count - 1].kind != PARAMETER_POINTER) {
        return false;
    }
    bool unscales = extra_value(functor, count - 2) != 0;
    bool may_skip = extra_value(functor, count - 1) != 0;
    uses.certainty = may_skip ? CERTAINTY_INFERRED : CERTAINTY_EXACT;
    uses.directions[GRADIENTS] = unscales ? UPDATES : READS;
    uses.directions[FIRST_STATE] = state_is_new && !may_skip ? WRITES : UPDATES;
    lists_add(op, &functor->lists, &uses);
    add_scalar_inputs(op, functor, uses.certainty);
    return true;
}

static bool decode_torch_optimizer(struct op *op, const struct functor *functor)
{
    /* A later argument that is a type would be that of some of the lists. */
    return span_number(span_item(functor->arguments, 1)) == functor->lists.depth &&
           add_torch_optimizer(op, functor, same_use_of_all(functor, UPDATES), false);
}

/* After the type that it computes in, its template names that of each list. */
static bool decode_mixed_adam(struct op *op, const struct functor *functor)
{
    struct list_uses uses = same_use_of_all(functor, UPDATES);
    for (size_t list = 0; list < MAX_LISTS; list++) {
        uses.elements[list] = element_of_type(span_item(functor->arguments, 1 + list));
    }
    return span_number(span_item(functor->arguments, 1 + MAX_LISTS)) == functor->lists.depth &&
           add_torch_optimizer(op, functor, uses, false);
}

static bool decode_torch_adagrad(struct op *op, const struct functor *functor)
{
    return span_item(functor->arguments, 1).length == 0 &&
           add_torch_optimizer(op, functor, same_use_of_all(functor, UPDATES), false);
}

/* The first step loads an empty momentum buffer and ignores what it finds. */
static bool decode_torch_sgd(struct op *op, const struct functor *functor)
{
    enum {
        IS_FIRST_STEP = 7,
        EXTRA_COUNT = 10
    };
    return functor->extra_count == EXTRA_COUNT &&
           add_torch_optimizer(op, functor, same_use_of_all(functor, UPDATES),
                               extra_value(functor, IS_FIRST_STEP) != 0);
}

/* The lists are gradients, weights and two moments. */
static bool decode_deepspeed_adam(struct op *op, const struct functor *functor)
{
    enum {
        DEPTH = 4
    };
    /* Other libraries' functors of this name give some lists another type. */
    bool has_one_type = !dtype_is_float(element_of_type(span_item(functor->arguments, 1)).dtype);
    struct list_uses uses = same_use_of_all(functor, UPDATES);
    uses.directions[0] = READS;
    lists_add(op, &functor->lists, &uses);
    return has_one_type && functor->lists.depth == DEPTH && functor->lists.parameter != 0;
}

/* Whole names: a new functor with a similar name may use its lists otherwise. */
static const struct {
    const char *name_part;
    bool (*decode)(struct op *op, const struct functor *functor);
} FUNCTORS[] = {
    {"<UnaryOpFunctor>", decode_elementwise},
    {"<BinaryOpListAlphaFunctor>", decode_elementwise},
    {"<BinaryOpScalarFunctor>", decode_elementwise},
    {"<BinaryOpScalarListFunctor>", decode_elementwise},
    {"<BinaryOpScalarTensorFunctor>", decode_elementwise},
    {"<PointwiseOpScalarFunctor>", decode_elementwise},
    {"<PointwiseOpScalarListFunctor>", decode_elementwise},
    {"<TernaryOpListFunctor>", decode_elementwise},
    {"<TernaryOpScalarFunctor>", decode_elementwise},
    {"<TernaryOpScalarListFunctor>", decode_elementwise},
    {"<BinaryOpListAlphaMixedFunctor>", decode_mixed},
    {"<PointwiseOpScalar0dTensorFunctor>", decode_scalar_factor},
    {"<CopyFunctor>", decode_elementwise},
    {"<ZeroFunctor>", decode_zero},
    {"<LpNormFunctor>", decode_reduction},
    {"<LpMaxFunctor>", decode_reduction},
    {"<FusedAdamMathFunctor>", decode_torch_optimizer},
    {"<FusedAdamMathFunctorMP>", decode_mixed_adam},
    {"<FusedAdagradMathFunctor>", decode_torch_adagrad},
    {"<FusedSgdMathFunctor>", decode_torch_sgd},
    {"<AdamFunctor>", decode_deepspeed_adam},
};

bool decode_tensor_lists(struct op *op, const struct launch *launch)
{
    const struct kernel *kernel = launch->kernel;
    struct functor functor;
    if (!lists_find(launch, &functor.lists)) {
        return false;
    }
    size_t index = functor.lists.parameter + 1;
    functor.arguments = span_first_arguments(kernel->parameters[index].type);
    functor.extras = &kernel->parameters[index + 1];
    functor.extra_count = kernel->parameter_count - index - 1;
    for (size_t i = 0; i < COUNT_OF(FUNCTORS); i++) {
        if (strstr(kernel->name, FUNCTORS[i].name_part) != NULL) {
            return element_of_type(span_item(functor.arguments, 0)).size != 0 &&
                   FUNCTORS[i].decode(op, &functor);
        }
    }
    return false;
}

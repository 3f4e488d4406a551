#include "reducers/operands/iterator_footprint.h"

#include "common/results/lost_hooks.h"
#include "reducers/memory/memory.h"
#include "reducers/operands/inference.h"
#include "reducers/operands/operator_footprint.h"

/* An iterator whose offsets need over 31 bits is split, and each piece launched by itself. */
enum {
    SMALLEST_SPLIT = 1 << 28
};

bool iterator_is_of_launch(const struct launch *launch)
{
    const struct iterator_snapshot *snapshot = launch->iterator;
    for (size_t i = 0; i < snapshot->operand_count; i++) {
        if (!launch_mentions(launch, iterator_data_of(snapshot, i))) {
            return false;
        }
    }
    return snapshot->operand_count > 0;
}

static bool is_misread(const struct view *operand)
{
    bool fits = fits_its_block(operand);
    if (!fits) {
        torch_hook_lose(HOOK_ITERATOR, "an operand is larger than its block");
    }
    return !fits;
}

static bool has_misread_operand(const struct access *operands, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (is_misread(&operands[i].view)) {
            return true;
        }
    }
    return false;
}

void iterator_verify_footprint(struct op *op)
{
    for (size_t i = 0; i < op->access_count; i++) {
        if (is_misread(&op->accesses[i].view)) {
            op->access_count = 0;
            op->has_unseen_inputs = true;
            op->may_write_anywhere = true;
        }
    }
}

/* The indexed operand has a zero stride for the indexed axis, so it never looks whole. */
static bool is_whole_tensor(const struct view *view)
{
    const struct buffer *buffer = memory_buffer_at(view->base);
    return buffer != NULL && view->rank == 0 &&
           range_contains(view_range(view), buffer_range(buffer));
}

/* A kernel may step along an axis that it has kept from its iterator, as that of cross does. */
static bool leaves_out_an_axis(const struct launch *launch, const struct access *operands,
                               size_t count)
{
    struct operator_call *call = launch->operator_call;
    for (size_t i = 0; call != NULL && call->knows_tensors && i < count; i++) {
        const struct view *view = &operands[i].view;
        const struct operator_tensor *tensor = operator_tensor_at(call, view->base);
        if (tensor != NULL && tensor->element_size != 0 &&
            view_size(view) < min_u64(view_size(&tensor->access.view), SMALLEST_SPLIT)) {
            return true;
        }
    }
    return false;
}

static void add_indexed(struct op *op, const struct launch *launch, const struct access *access)
{
    struct operator_call *call = operator_with_tensors(launch);
    const struct operator_tensor *tensor =
        call != NULL ? operator_tensor_at(call, access->view.base) : NULL;
    if (tensor == NULL) {
        infer_located(op, access->view.base, access->dtype, access->direction | READS);
        return;
    }
    op_add(op, (struct access){.view = tensor->access.view,
                               .dtype = access->dtype,
                               .direction = access->direction | READS,
                               .certainty = CERTAINTY_INDEXED});
}

bool iterator_footprint(struct op *op, const struct launch *launch, enum iterator_use use)
{
    if (use == HIDES_AN_OPERAND || !iterator_is_of_launch(launch)) {
        return false;
    }
    struct access operands[ITERATOR_MAX_OPERANDS];
    size_t count = launch->iterator->operand_count;
    for (size_t i = 0; i < count; i++) {
        iterator_access_of(launch->iterator, i, &operands[i]);
    }
    if (has_misread_operand(operands, count) ||
        (use == ITERATES && leaves_out_an_axis(launch, operands, count))) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        const struct access *access = &operands[i];
        bool is_indexed = use == SCATTERS || (use == GATHERS && access->direction == READS);
        if (is_indexed && !is_whole_tensor(&access->view)) {
            add_indexed(op, launch, access);
        } else {
            op_add(op, *access);
        }
    }
    /* Here the indices say where each element goes, and not the strides. */
    for (size_t i = 0; use != ITERATES && i < op->access_count; i++) {
        op->accesses[i].flow = FLOW_APART;
    }
    operator_add_captures(op, launch);
    return true;
}

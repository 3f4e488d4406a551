#include "reducers/operands/iterator_footprint.h"

#include "reducers/memory/memory.h"
#include "reducers/operands/inference.h"

static bool agrees_with_launch(const struct launch *launch,
                               const struct iterator_snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->operand_count; i++) {
        if (!launch_mentions(launch, snapshot->operands[i].data)) {
            return false;
        }
    }
    for (size_t i = 0; i < snapshot->operand_count; i++) {
        if (!fits_its_block(&snapshot->operands[i].access.view)) {
            iterator_step_down("an operand is larger than its block");
            return false;
        }
    }
    return snapshot->operand_count > 0;
}

/* The indexed operand has a zero stride for the indexed axis, so it never looks whole. */
static bool is_whole_tensor(const struct view *view)
{
    const struct buffer *buffer = memory_buffer_at(view->base);
    return buffer != NULL && view->rank == 0 &&
           range_contains(view_range(view), buffer_range(buffer));
}

bool iterator_footprint(struct op *op, const struct launch *launch,
                        const struct iterator_snapshot *snapshot, enum iterator_use use)
{
    if (use == HIDES_AN_OPERAND || !agrees_with_launch(launch, snapshot)) {
        return false;
    }
    for (size_t i = 0; i < snapshot->operand_count; i++) {
        const struct access *access = &snapshot->operands[i].access;
        bool is_indexed = use == SCATTERS || (use == GATHERS && access->direction == READS);
        if (is_indexed && !is_whole_tensor(&access->view)) {
            infer_located(op, access->view.base, access->dtype, access->direction | READS);
        } else {
            op_add(op, *access);
        }
    }
    return true;
}

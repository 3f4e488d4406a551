#include "reducers/operands/attention.h"

#include "reducers/operands/inference.h"

void attention_add(const struct attention *attention, struct head_rows array,
                   enum direction direction, enum certainty certainty)
{
    if (array.data == 0) {
        return;
    }
    if (attention->is_ragged || certainty == CERTAINTY_LOCATED) {
        infer_located(attention->op, array.data, array.element.dtype, direction | READS);
        return;
    }
    int64_t size = array.element.size;
    const struct axis axes[] = {
        {attention->batches, stride_of(array.batch_stride, size)},
        {(uint64_t)array.heads, stride_of(array.head_stride, size)},
        {(uint64_t)array.rows, stride_of(array.row_stride, size)},
        {(uint64_t)array.columns, size},
    };
    struct access access = {
        .dtype = array.element.dtype, .direction = direction, .certainty = certainty};
    view_of_array(&access.view, array.data, array.element.size, axes, COUNT_OF(axes));
    op_add(attention->op, access);
}

#include "common/model/op.h"

void op_reset(struct op *op)
{
    *op = (struct op){.accesses = op->accesses, .access_capacity = op->access_capacity};
}

void op_add_exact(struct op *op, struct view view, enum dtype dtype, enum direction direction)
{
    op_add(op,
           (struct access){
               .view = view, .dtype = dtype, .direction = direction, .certainty = CERTAINTY_EXACT});
}

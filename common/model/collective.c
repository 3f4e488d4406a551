#include "common/model/collective.h"

struct op *op_of_collective(struct op *op, const struct collective *collective)
{
    op_reset(op);
    op->name = collective->name;
    op_stamp(op, collective->stamp);
    op->stream = collective->stream;
    op->effect = collective->effect;
    op->race = collective->race;
    op->reads_into = SINK_COLLECTIVE;
    op->runs_kernels = true;
    op->may_scan_before = true;
    op->may_scan_after = true;
    op_add_exact(op, collective->sent, collective->dtype, READS);
    op_add_exact(op, collective->received, collective->dtype, WRITES);
    return op;
}

#include "interpose/marks.h"

#include "interpose/issue.h"

void mark_buffer(enum sink sink, const char *name, struct view view, enum dtype dtype, void *stream)
{
    static const struct hook MARK = {.name = "a mark", .layer = LAYER_CUDA};
    struct call call;
    if (!call_enter(&call, &MARK, NULL)) {
        return;
    }
    struct op *op = issue_begin(&call, stream);
    if (op != NULL) {
        op->name = name;
        op->reads_into = sink;
        op->may_scan_before = true;
        op_add_exact(op, view, dtype, READS);
        issue_scan_inputs(op);
        issue_scan_outputs(op);
    }
    call_leave(&call);
}

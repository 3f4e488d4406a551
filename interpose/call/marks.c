#include "interpose/call/marks.h"

#include "interpose/call/issue.h"

struct op *mark_begin(struct call *call, enum sink sink, const char *name, void *stream)
{
    static const struct hook MARK = {.name = "a mark", .layer = LAYER_CUDA};
    if (!call_enter(call, &MARK, NULL, NULL)) {
        return NULL;
    }
    struct op *op = issue_begin(call, stream);
    if (op == NULL) {
        call_leave(call);
        return NULL;
    }
    op->name = name;
    op->reads_into = sink;
    return op;
}

void mark_end(struct call *call)
{
    call->event.kind = EVENT_MARK;
    call_emit_outcome(call);
    call_leave(call);
}

void mark_buffer(enum sink sink, const char *name, struct view view, enum dtype dtype, void *stream)
{
    struct call call;
    struct op *op = mark_begin(&call, sink, name, stream);
    if (op != NULL) {
        op_add_exact(op, view, dtype, READS);
        mark_end(&call);
    }
}

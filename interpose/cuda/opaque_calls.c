#include "interpose/cuda/opaque_calls.h"

#include "interpose/call/issue.h"

void on_opaque_call(struct call *call, void *stream, enum counter counter)
{
    struct op *op = issue_begin(call, stream);
    if (op != NULL) {
        op->has_unseen_inputs = true;
        op->may_write_anywhere = true;
        issue_submit(call, counter);
    }
}

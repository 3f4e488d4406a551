#include "interpose/call/issue.h"

#include "interpose/call/captured_ops.h"
#include "interpose/callsite/steps.h"
#include "interpose/core/thread.h"

__attribute__((always_inline)) inline struct stamp issue_stamp_here(void)
{
    struct stamp stamp = stamp_at(place_here());
    if (stamp.place.scope.phase == PHASE_FORWARD) {
        step_note_forward_op(stamp.step);
    }
    return stamp;
}

bool issue_find_stream(struct call *call, void *handle)
{
    if (!call_find_stream(call, handle) && call->is_captured && !call->has_returned) {
        call->captured = captured_op_open(stream_named_by(handle, call->hook->is_per_thread));
        call->stream = call->captured != NULL ? call->captured->op.stream : NULL;
    }
    return call->stream != NULL;
}

static enum explanation explanation_of(const struct call *call)
{
    if (call->hook->layer == LAYER_LIBRARY) {
        return BY_LIBRARY_CALL;
    }
    return call->thread->iterator.operand_count > 0 ? BY_ITERATOR : UNEXPLAINED;
}

HOT_PATH struct op *issue_begin(struct call *call, void *stream_handle)
{
    if (call_is_nested(call) || !issue_find_stream(call, stream_handle)) {
        return NULL;
    }
    struct op *op = &call->thread->op;
    call->thread->has_issued_work = true;
    op_reset(op);
    op->name = call->hook->name;
    op_stamp(op, issue_stamp_here());
    op->scope.operator_name = operators_note_work(&call->thread->operators, explanation_of(call));
    op->stream = call->stream;
    call->event.kind = EVENT_WORK;
    call->event.work = (struct work){op, .captured = call->captured, .is_late = call->has_returned};
    return op;
}

HOT_PATH static void finish(struct call *call)
{
    if (call->captured == NULL) {
        call_emit_outcome(call);
    }
    if (call->status == 0 && call->captured == NULL) {
        process_write_footprint(&call->thread->op);
    }
    call->thread->iterator.operand_count = 0; /* it described this op, or none */
}

HOT_PATH void issue_submit(struct call *call, enum counter counter)
{
    if (call->captured == NULL && call->blocks_host == UNORDERED) {
        call_hold_stream(call);
    }
    call->event.work.counter = counter;
    call->event.work.op->runs_kernels = counter != SEEN_COPIES;
    call->event.work.blocks_host = call->blocks_host;
    call_announce(call);
    call->finish = finish;
}

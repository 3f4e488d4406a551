#include "interpose/call/device_faults.h"

#include "common/base/message.h"
#include "common/loader/driver_failure.h"
#include "interpose/callsite/place.h"
#include "interpose/core/emit.h"

/* Under CUDA_LAUNCH_BLOCKING, the launch that returns the error is the one that caused it. */
static const struct op *launch_of(const struct call *call)
{
    bool is_work = call->finish != NULL && call->event.kind == EVENT_WORK;
    return is_work && call->event.work.op->runs_kernels ? call->event.work.op : NULL;
}

void tell_of_any_fault(const struct call *call)
{
    struct noted_fault noted = driver_noted_fault();
    if (noted.fault == NULL || given_up_because() != NULL) {
        return;
    }
    struct event event = {EVENT_DEVICE_FAULT, .failure.fault = noted.fault};
    if (call != NULL) {
        event.failure.call = call->hook->name;
        event.failure.site = site_here();
        event.failure.launch = noted.guard_met_it_first ? NULL : launch_of(call);
    }
    emit(&event);
}

#include "common/loader/driver_failure.h"

#include <stdatomic.h>

#include "common/base/message.h"
#include "common/base/text.h"

static _Atomic(const struct device_fault *) noted_fault;
static atomic_bool guard_met_it_first;

/* The answers to a bad argument, or to a question asked at the wrong time. */
static bool is_refusal(CUresult status)
{
    switch (status) {
    case CUDA_ERROR_INVALID_VALUE:
    case CUDA_ERROR_NOT_INITIALIZED:
    case CUDA_ERROR_DEINITIALIZED:
    case CUDA_ERROR_STUB_LIBRARY:
    case CUDA_ERROR_NO_DEVICE:
    case CUDA_ERROR_INVALID_DEVICE:
    case CUDA_ERROR_INVALID_CONTEXT:
    case CUDA_ERROR_INVALID_HANDLE:
    case CUDA_ERROR_ILLEGAL_STATE:
    case CUDA_ERROR_NOT_FOUND:
    case CUDA_ERROR_CONTEXT_IS_DESTROYED:
    case CUDA_ERROR_NOT_PERMITTED ... CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE:
    case CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED ... CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD:
        return true;
    default:
        return false;
    }
}

void driver_note_jobs_status(int status)
{
    const struct device_fault *fault = device_fault_of(status);
    if (fault != NULL) {
        noted_fault = fault;
    }
}

bool driver_note_if_sticky(int status)
{
    const struct device_fault *fault = device_fault_of(status);
    if (fault != NULL && atomic_exchange(&noted_fault, fault) == NULL) {
        guard_met_it_first = true;
    }
    return fault != NULL;
}

struct noted_fault driver_noted_fault(void)
{
    return (struct noted_fault){noted_fault, guard_met_it_first};
}

void driver_forget_fault(void)
{
    noted_fault = NULL;
    guard_met_it_first = false;
}

void loss_tell(struct loss *loss, const char *function, int status)
{
    if (given_up_because() == NULL && !atomic_exchange(&loss->is_told, true)) {
        message("%s failed with error %d; %s", function, status, loss->description);
    }
}

void driver_note_failure(CUresult status, const char *function, struct loss *loss)
{
    if (is_refusal(status) || driver_note_if_sticky((int)status)) {
        return;
    }
    if (loss != NULL) {
        loss_tell(loss, function, (int)status);
        return;
    }
    struct text failure = TEXT_OF_SIZE(FAILURE_SIZE);
    text_add(&failure, "%s failed with error %d", function, status);
    give_up(failure.bytes);
}

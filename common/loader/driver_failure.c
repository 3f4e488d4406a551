#include "common/loader/driver_failure.h"

#include <stdatomic.h>

#include "common/base/message.h"
#include "common/base/text.h"

static bool is_sticky(int status)
{
    switch (status) {
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_NVLINK_UNCORRECTABLE:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR ... CUDA_ERROR_LAUNCH_FAILED:
        return true;
    default:
        return false;
    }
}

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

bool driver_note_if_sticky(int status)
{
    static atomic_flag has_said = ATOMIC_FLAG_INIT;
    if (is_sticky(status) && !atomic_flag_test_and_set(&has_said)) {
        message(
            "the GPU has failed with CUDA error %d; the scans that it had not finished are lost",
            status);
    }
    return is_sticky(status);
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

/* What becomes of the guard when a CUDA call of its own fails. */
#ifndef GUARD_DRIVER_FAILURE_H
#define GUARD_DRIVER_FAILURE_H

#include "common/loader/driver.h"
#include "common/model/device_fault.h"

/* What the guard has to do without when a call fails. */
struct loss {
    const char *description;
    _Atomic bool is_told;
};

/*
 * These return whether the call succeeded. A refusal of the job's own bad handle is for the job's
 * call to report. On any other failure, DRIVER_NEED gives up, since one missed wait would make
 * false alarms. DRIVER_TRY says once what is lost. DRIVER_UNDO tries again before it gives up.
 */
#define DRIVER_NEED(function, ...) DRIVER_TRY(NULL, function, __VA_ARGS__)
#define DRIVER_TRY(loss, function, ...) \
    driver_accepts(driver.function(__VA_ARGS__), #function, loss)
#define DRIVER_UNDO(function, ...) \
    (driver.function(__VA_ARGS__) == CUDA_SUCCESS || DRIVER_NEED(function, __VA_ARGS__))

void driver_note_failure(CUresult status, const char *function, struct loss *loss)
    __attribute__((cold));

static inline bool driver_accepts(CUresult status, const char *function, struct loss *loss)
{
    if (status != CUDA_SUCCESS) {
        driver_note_failure(status, function, loss);
    }
    return status == CUDA_SUCCESS;
}

/* Whether an error of the guard's own call leaves the GPU unusable. If so, it is kept. */
bool driver_note_if_sticky(int status);
void driver_note_jobs_status(int status);

struct noted_fault {
    const struct device_fault *fault; /* or NULL */
    bool guard_met_it_first;
};

struct noted_fault driver_noted_fault(void);
void driver_forget_fault(void);

/* Says it once. The function may be any library's. */
void loss_tell(struct loss *loss, const char *function, int status) __attribute__((cold));

#endif

#include "interpose/callsite/steps.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "common/base/message.h"
#include "common/loader/driver.h"
#include "interpose/companion/companion.h"
#include "interpose/core/stage.h"
#include "reducers/engine.h"

static uint32_t last_step;

static void read_last_step(void)
{
    last_step = option_number_from_environment(OPTION_STOP_AFTER);
}

/* True once for each step that is past the last, in case the job declines to stop. */
static bool is_due_to_stop(uint32_t counted)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static atomic_uint stopped_at;
    pthread_once(&once, read_last_step);
    if (last_step == 0 || step_number(counted) <= last_step ||
        atomic_exchange(&stopped_at, counted) == counted) {
        return false;
    }
    message("stopping after step %u, as GUARD_STOP_AFTER asks", last_step);
    return true;
}

/* The one place where the guard waits: the job is over, and its last scans have yet to land. */
static void wait_for_devices(void)
{
    const struct context *last = NULL;
    const struct context *context = NULL;
    /* A green context may be gone unseen, and waiting for its primary one covers it. */
    for (uint32_t lane = 0; guard_is_running() && engine_context_in_lane(lane, &context); lane++) {
        if (context != NULL && context != last) {
            bool has_entered = driver_enter(context->handle);
            driver.cuCtxSynchronize();
            driver_leave(has_entered);
            last = context;
        }
    }
}

void step_begin_by_hand(const int64_t *number)
{
    static atomic_bool has_complained;
    bool is_valid = number != NULL && *number >= 0 && *number <= UINT32_MAX;
    if (number != NULL && !is_valid && !atomic_exchange(&has_complained, true)) {
        message("a step's number must be an integer from 0 to %u; counting on from the last",
                UINT32_MAX);
    }
    step_count_by_hand(is_valid ? &(uint32_t){(uint32_t)*number} : NULL);
    if (is_due_to_stop(current_step()) && !companion_request(REQUEST_STOP)) {
        wait_for_devices();
        exit(EXIT_SUCCESS);
    }
}

void steps_finish(void)
{
    uint32_t reached = step_number(current_step());
    uint32_t wanted = option_number_from_environment(OPTION_STOP_AFTER);
    if (reached < wanted) {
        message("the last step that was seen is %u, so GUARD_STOP_AFTER=%u did not apply; a job "
                "whose steps go unseen can mark them by hand",
                reached, wanted);
    }
}

/* Not sooner, so that the job can log and save the step that it has finished. */
void step_note_forward_op(uint32_t step)
{
    if (!steps_are_by_hand() && is_due_to_stop(step)) {
        companion_request(REQUEST_STOP);
    }
}

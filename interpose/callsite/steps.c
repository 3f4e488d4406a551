#include "interpose/callsite/steps.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "common/base/message.h"
#include "common/loader/driver.h"
#include "interpose/call/lifecycle.h"
#include "interpose/companion/companion.h"
#include "reducers/order/streams.h"

static atomic_uint step;
static atomic_uint steps_by_hand;
static atomic_bool has_ended;
static uint32_t last_step;

static void read_last_step(void)
{
    last_step = option_number_from_environment(OPTION_STOP_AFTER);
}

/* True once for each step that is past the last, in case the job declines to stop. */
static bool is_due_to_stop(uint32_t current)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static atomic_uint stopped_at;
    pthread_once(&once, read_last_step);
    if (last_step == 0 || current <= last_step ||
        atomic_exchange(&stopped_at, current) == current) {
        return false;
    }
    message("stopping after step %u, as GUARD_STOP_AFTER asks", last_step);
    return true;
}

/* The one place where the guard waits: the job is over, and its last scans have yet to land. */
static void wait_for_devices(void)
{
    const struct context *last = NULL;
    for (uint32_t lane = 0; guard_is_running(); lane++) {
        reducers_lock();
        const struct stream *stream = stream_in_lane(lane);
        /* A green context may be gone unseen, and waiting for its primary one covers it. */
        const struct context *context = stream != NULL ? context_root(stream->context) : NULL;
        context = context != NULL && !context->is_destroyed ? context : last;
        reducers_unlock();
        if (stream == NULL) {
            return;
        }
        if (context != last) {
            bool has_entered = driver_enter(context->handle);
            driver.cuCtxSynchronize();
            driver_leave(has_entered);
        }
        last = context;
    }
}

void step_end(void)
{
    has_ended = true;
}

void step_begin_by_hand(void)
{
    if (guard_is_enabled() && is_due_to_stop(++steps_by_hand) && !companion_request(REQUEST_STOP)) {
        wait_for_devices();
        exit(EXIT_SUCCESS);
    }
}

void steps_finish(void)
{
    uint32_t reached = steps_by_hand > 0 ? steps_by_hand : step;
    uint32_t wanted = option_number_from_environment(OPTION_STOP_AFTER);
    if (reached < wanted) {
        message("the last step that was seen is %u, so GUARD_STOP_AFTER=%u did not apply; a job "
                "whose steps go unseen can mark them by hand",
                reached, wanted);
    }
}

uint32_t step_of_op_in(enum phase phase)
{
    if (steps_by_hand > 0) {
        return steps_by_hand;
    }
    /* An optimizer may step from a hook, with the rest of the backward pass still to come. */
    bool can_begin_step = phase != PHASE_OPTIMIZER && phase != PHASE_BACKWARD;
    if (can_begin_step && has_ended && atomic_exchange(&has_ended, false)) {
        step++;
    }
    /* Not sooner, so that the job can log and save the step that it has finished. */
    if (phase == PHASE_FORWARD && is_due_to_stop(step)) {
        companion_request(REQUEST_STOP);
    }
    return step;
}

#include "reducers/scan/looks.h"

#include "reducers/sampling/watch.h"
#include "reducers/scan/held.h"
#include "reducers/scan/queue.h"
#include "reducers/values/look_forecast.h"

bool look_is_harmless(const struct work *work)
{
    return op_holds_up_kernels(work->op) && !work->is_programmatic;
}

void look_ahead_of(const struct work *work)
{
    const struct sweep_plan *plan = plan_sweep(work->op);
    scan_queue_add_sweep(work->op->stream, plan);
    if (plan->ends_look) {
        watch_end_look();
    }
    if (work->forecast.key != 0) {
        forecast_learn(work, plan);
    }
}

bool look_prepare_sweep(struct work *work)
{
    const struct sweep_plan *plan = forecast_plan(work);
    if (plan != NULL) {
        size_t first = 0;
        work->forecast.sweep = sweep_create(work->op->stream->context->scanner, plan, &first);
    }
    return plan != NULL;
}

void look_back_at(const struct work *work)
{
    const struct sweep_plan *plan = plan_sweep(work->op);
    struct sweep *sweep = work->forecast.sweep;
    bool was_right = plan->ends_look == work->forecast.ends_look;
    for (size_t i = 0; i < plan->count; i++) {
        if (sweep == NULL || !sweep_identify(sweep, &plan->tensors[i])) {
            sweep_note_unscanned(&plan->tensors[i]);
            was_right = false;
        }
    }
    if (sweep != NULL) {
        scan_queue_follow_sweep(work->op->stream, sweep);
    }
    if (!was_right) {
        forecast_forget(work);
    }
}

#include "sim/driver/execute.h"

#include "sim/driver/plant.h"
#include "sim/driver/unrun.h"

struct work *running_work;

static bool is_skipped(const struct work *work)
{
    static bool has_told;
    if (work->action == NULL) {
        return true;
    }
    if (work->is_started) {
        return false;
    }
    const struct sim_task *task = &work->action->task;
    if (task->is_kernel && !task->has_no_code && unrun_has_lost_values()) {
        return true;
    }
    if (task->is_kernel && settings()->kernels == KERNELS_SKIP) {
        if (!has_told) {
            sim_say("SIM_KERNELS=skip: kernels and matrix products are accepted and not run");
            has_told = true;
        }
        return true;
    }
    return work->context->sticky_error != CUDA_SUCCESS;
}

static CUresult run_launch(struct work *work)
{
    const struct sim_task *task = &work->action->task;
    const struct computation *computation = &task->computation;
    if (computation->is_partial) {
        CUresult result = task->step(task->data);
        log_hand_touches_on(computation->workspace);
        return result;
    }
    if (work->is_started) {
        log_take_touches_back(work->touches);
        plant_take_back(work->is_planted);
    } else {
        log_inherit_touches(computation->workspace);
        plant_before_launch(computation->name);
    }
    CUresult result = task->step(task->data);
    if (result == CUDA_ERROR_NOT_READY) {
        work->touches = log_set_touches_aside();
        work->is_planted = plant_set_aside();
        return result;
    }
    CUresult planted = plant_after_launch();
    log_touches_of(computation->name, work->stream_id);
    return result != CUDA_SUCCESS ? result : planted;
}

static CUresult run_unlogged(const struct work *work)
{
    CUresult result = work->action->task.step(work->action->task.data);
    log_touches_of(NULL, work->stream_id);
    return result;
}

CUresult execute_step(struct work *work)
{
    if (is_skipped(work)) {
        return CUDA_SUCCESS;
    }
    running_work = work;
    return work->action->task.is_kernel ? run_launch(work) : run_unlogged(work);
}

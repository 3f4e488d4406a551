#include "command/control/pace.h"

#include <math.h>

#include "command/logs/records.h"
#include "command/ranks/liveness.h"
#include "report/records/pulse.h"

enum {
    /* The last pulse may be one gap old, and the request may lie for another. */
    LEAD_MILLISECONDS = 2 * LONGEST_PULSE_GAP_MILLISECONDS + 1000,
    /* Fewer would make slow steps seem fast, whenever one ends between two pulses. */
    STEPS_FOR_A_PACE = 3,
    PERCENT = 100,
    FASTER_PERCENT = 125 /* the job may speed up */
};

struct moment {
    double time_ms;
    double step;
};

typedef ARRAY_OF(struct moment) moment_array;

static void note_pulse(void *context, json_t *pulse)
{
    moment_array *moments = context;
    APPEND(*moments, (struct moment){(double)number_field(pulse, "time_ms"),
                                     (double)number_field(pulse, "step")});
}

/* A resumed job's number leaps from 0, so pulses from before the steps say nothing of the pace. */
static double steps_per_millisecond(const moment_array *moments)
{
    const struct moment *last = &moments->items[moments->count - 1];
    const struct moment *first = last;
    while (first > moments->items && first[-1].step > 0 &&
           last->step - first->step < STEPS_FOR_A_PACE) {
        first--;
    }
    double elapsed = last->time_ms - first->time_ms;
    return elapsed > 0 ? fmax(last->step - first->step, 0) / elapsed : 0;
}

static const struct process *furthest_rank(const struct job *job)
{
    const struct process *furthest = job->ranks.items[0];
    for (size_t i = 1; i < job->ranks.count; i++) {
        if (last_seen(job->ranks.items[i], "step") > last_seen(furthest, "step")) {
            furthest = job->ranks.items[i];
        }
    }
    return furthest;
}

uint32_t common_step_for(const struct job *job, int64_t delay_ms)
{
    const struct process *furthest = furthest_rank(job);
    if (job->ranks.count == 1 || last_seen(furthest, "step") == 0 || !may_be_running(furthest)) {
        return 0;
    }
    moment_array moments = {0};
    read_records(
        furthest->path,
        (struct record_reader){.visit = note_pulse, .only_type = "pulse", .context = &moments});
    double step = 0;
    if (moments.count > 0) {
        double passing = steps_per_millisecond(&moments) * (double)(LEAD_MILLISECONDS + delay_ms);
        double reached = moments.items[moments.count - 1].step +
                         fmax(ceil(passing * FASTER_PERCENT / PERCENT), 1);
        step = fmin(fmax(reached + 1, 0), INT32_MAX);
    }
    heap_free(moments.items);
    return (uint32_t)step;
}

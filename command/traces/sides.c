#include "command/traces/sides.h"

#include <sys/stat.h>

#include "common/base/message.h"

static bool is_of_run(const struct trace *trace, const char *run)
{
    return is_same_name(trace->run, run);
}

static bool is_later(const struct trace *a, const struct trace *b)
{
    return number_field(a->process, "started_us") > number_field(b->process, "started_us");
}

/* Or NULL. */
static const char *latest_run(const struct traces *traces, const char *except)
{
    const struct trace *latest = NULL;
    for (size_t i = 0; i < traces->count; i++) {
        const struct trace *trace = &traces->items[i];
        if (!is_of_run(trace, except) && (latest == NULL || is_later(trace, latest))) {
            latest = trace;
        }
    }
    return latest != NULL ? latest->run : NULL;
}

const struct trace *side_trace(const struct side *side, int rank)
{
    for (size_t i = 0; i < side->traces.count; i++) {
        const struct trace *trace = &side->traces.items[i];
        if (trace->rank == rank && is_of_run(trace, side->run)) {
            return trace;
        }
    }
    return NULL;
}

int64_t sides_rank_from(const struct side sides[SIDES], int64_t lowest)
{
    int64_t found = -1;
    for (const struct side *side = sides; side < sides + SIDES; side++) {
        for (size_t i = 0; i < side->traces.count; i++) {
            const struct trace *trace = &side->traces.items[i];
            if (is_of_run(trace, side->run) && trace->rank >= lowest &&
                (found < 0 || trace->rank < found)) {
                found = trace->rank;
            }
        }
    }
    return found;
}

static bool has_each_rank_once(const struct side *side)
{
    for (size_t i = 0; i < side->traces.count; i++) {
        const struct trace *trace = &side->traces.items[i];
        if (is_of_run(trace, side->run) && side_trace(side, trace->rank) != trace) {
            message("%s holds several traces of rank %d that no run's name tells apart; give each "
                    "run its own GUARD_DIR or GUARD_RUN",
                    side->folder, trace->rank);
            return false;
        }
    }
    return true;
}

static bool is_one_folder(const struct side sides[SIDES])
{
    struct stat a;
    struct stat b;
    return stat(sides[0].folder, &a) == 0 && stat(sides[1].folder, &b) == 0 &&
           a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static size_t ops_in_step(const struct trace *trace, int64_t step)
{
    size_t count = 0;
    for (size_t i = 0; i < trace->ops.count; i++) {
        count += trace->ops.items[i].step == step;
    }
    return count;
}

/*
 * The first step of a job is unlike the rest, so the last two make the better pair. But what the
 * job does after its last optimizer step is a stub of one more.
 */
static bool choose_last_steps(struct side sides[SIDES])
{
    const struct trace *trace = side_trace(&sides[0], (int)sides_rank_from(sides, 0));
    for (int64_t step = 0; trace != NULL && (step = trace_step_from(trace, step + 1)) >= 0;) {
        bool is_stub = trace_step_from(trace, step + 1) < 0 &&
                       2 * ops_in_step(trace, step) < ops_in_step(trace, sides[1].step);
        if (!is_stub || sides[0].step == EVERY_STEP) {
            sides[0].step = sides[1].step;
            sides[1].step = step;
        }
    }
    return sides[0].step != EVERY_STEP;
}

static void choose_runs(struct side sides[SIDES])
{
    bool needs_two_runs =
        sides[0].run == NULL && is_one_folder(sides) && sides[0].step == sides[1].step;
    for (size_t i = 0; i < SIDES; i++) {
        if (sides[i].run == NULL) {
            sides[i].run = latest_run(&sides[i].traces, NULL);
        }
    }
    const char *earlier = latest_run(&sides[0].traces, sides[1].run);
    if (needs_two_runs && earlier != NULL) {
        sides[0].run = earlier;
    }
}

bool sides_choose(struct side sides[SIDES])
{
    for (size_t i = 0; i < SIDES; i++) {
        sides[i].traces = traces_read(sides[i].folder, sides[i].run);
        if (sides[i].traces.count == 0) {
            return false;
        }
    }
    choose_runs(sides);
    if (!has_each_rank_once(&sides[0]) || !has_each_rank_once(&sides[1])) {
        return false;
    }
    bool is_one_trace = is_one_folder(sides) && is_same_name(sides[0].run, sides[1].run) &&
                        sides[0].step == sides[1].step;
    if (is_one_trace && (sides[0].step != EVERY_STEP || !choose_last_steps(sides))) {
        message(
            "that is one step of one run; name a second step, run or folder to compare it with");
        return false;
    }
    return true;
}

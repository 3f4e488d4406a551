/* "guard compare": names the first op at which two traces part, for each rank. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "command/commands.h"
#include "command/shell/console.h"
#include "command/shell/flags.h"
#include "command/traces/verdicts.h"
#include "common/base/message.h"
#include "common/base/options.h"

static const char HELP[] =
    "Usage: guard compare [DIR [DIR]] [--run NAME [--run NAME]] [--step N [--step N]]\n"
    "                     [--rank R] [--factor F] [--json]\n"
    "\n"
    "Names the first op at which two traces differ in their sequence of ops, in the bits of\n"
    "an output, and in its magnitude. A folder, run or step given once holds for both sides.\n"
    "\n"
    "  guard compare good bad            the latest run in each folder, step by step\n"
    "  guard compare --step 2 --step 9   two steps of the latest run\n"
    "  guard compare --run a --run b     two runs in one folder\n"
    "  guard compare                     the last two runs, or the only run's last two steps\n"
    "\n"
    "  --rank R     only that rank\n"
    "  --factor F   by how many times abs max may differ (default: 10)\n"
    "  --json       print {\"a\": ..., \"b\": ..., \"same\": ..., \"ranks\": [...]}\n"
    "\n"
    "DIR defaults to GUARD_DIR, or guard-logs. 'guard run --trace STEPS' makes a trace.\n"
    "Exit status: 0 the same, 1 they part, 2 not all could be compared.\n";

enum {
    DEFAULT_FACTOR = 10,
    EVERY_RANK = -1
};

struct request {
    struct side sides[SIDES];
    size_t run_count;
    size_t step_count;
    int64_t rank;
    double factor;
    bool as_json;
};

struct outcome {
    json_t *ranks;
    bool has_parted;
    bool is_incomplete;
};

static void compare_named_steps(struct comparison *comparison, const struct side sides[SIDES])
{
    for (size_t i = 0; i < SIDES; i++) {
        if (trace_step_from(comparison->traces[i], sides[i].step) != sides[i].step) {
            message("%s has no trace of step %" PRId64 " on rank %d", sides[i].folder,
                    sides[i].step, comparison->traces[i]->rank);
            comparison->is_incomplete = true;
            return;
        }
    }
    compare_steps(comparison, (uint32_t[SIDES]){(uint32_t)sides[0].step, (uint32_t)sides[1].step});
}

static void compare_common_steps(struct comparison *comparison)
{
    const struct trace *const *traces = comparison->traces;
    for (int64_t step = -1; (step = trace_step_from(traces[0], step + 1)) >= 0;) {
        if (trace_step_from(traces[1], step) == step) {
            compare_steps(comparison, (uint32_t[SIDES]){(uint32_t)step, (uint32_t)step});
        }
    }
    if (comparison->step_count == 0 && !comparison->is_incomplete) {
        message("the traces of rank %d have no step in common; name one of each with --step",
                traces[0]->rank);
        comparison->is_incomplete = true;
    }
}

static void compare_rank(const struct request *request, int rank, struct outcome *outcome)
{
    struct comparison comparison = {.factor = request->factor};
    for (size_t i = 0; i < SIDES; i++) {
        comparison.traces[i] = side_trace(&request->sides[i], rank);
        if (comparison.traces[i] == NULL) {
            message("the run in %s has no trace of rank %d", request->sides[i].folder, rank);
            outcome->is_incomplete = true;
            return;
        }
    }
    if (request->sides[0].step == EVERY_STEP) {
        compare_common_steps(&comparison);
    } else {
        compare_named_steps(&comparison, request->sides);
    }
    if (request->as_json) {
        json_array_append_new(outcome->ranks, verdict_as_json(&comparison));
    } else {
        print_verdict(&comparison);
    }
    outcome->has_parted = outcome->has_parted || comparison_has_parted(&comparison);
    outcome->is_incomplete = outcome->is_incomplete || comparison.is_incomplete;
    comparison_free(&comparison);
}

static void print_as_json(const struct request *request, const struct outcome *outcome)
{
    bool is_same = !outcome->has_parted && !outcome->is_incomplete;
    print_json(json_pack("{s:o,s:o,s:f,s:b,s:O}", "a", side_as_json(&request->sides[0]), "b",
                         side_as_json(&request->sides[1]), "factor", request->factor, "same",
                         is_same, "ranks", outcome->ranks));
}

static int compare(const struct request *request)
{
    const struct side *sides = request->sides;
    struct outcome outcome = {
        .ranks = json_array(),
        .is_incomplete = sides[0].traces.is_incomplete || sides[1].traces.is_incomplete,
    };
    if (!request->as_json) {
        print_sides(sides);
    }
    if (request->rank != EVERY_RANK) {
        compare_rank(request, (int)request->rank, &outcome);
    } else {
        for (int64_t rank = -1; (rank = sides_rank_from(sides, rank + 1)) >= 0;) {
            compare_rank(request, (int)rank, &outcome);
        }
    }
    if (request->as_json) {
        print_as_json(request, &outcome);
    }
    json_decref(outcome.ranks);
    if (outcome.has_parted) {
        return finish_output(STATUS_PARTED);
    }
    return finish_output(outcome.is_incomplete ? STATUS_TROUBLE : STATUS_CLEAN);
}

/* The first value holds for both sides, until a second comes. */
static bool take_run(const char *value, void *context)
{
    struct request *request = context;
    if (request->run_count == SIDES) {
        message("--run can be given twice at most");
        return false;
    }
    request->sides[request->run_count++].run = value;
    request->sides[1].run = value;
    return true;
}

static bool take_step(const char *value, void *context)
{
    struct request *request = context;
    int64_t step = parse_number("step", value, 0, UINT32_MAX);
    if (request->step_count == SIDES) {
        message("--step can be given twice at most");
        return false;
    }
    request->sides[request->step_count++].step = step;
    request->sides[1].step = step;
    return step >= 0;
}

static bool take_factor(const char *value, void *context)
{
    struct request *request = context;
    char *end = NULL;
    request->factor = strtod(value, &end);
    if (*end != '\0' || !isfinite(request->factor) || request->factor < 1) {
        message("--factor takes a number of 1 or more, not '%s'", value);
        return false;
    }
    return true;
}

int command_compare(int count, char **arguments)
{
    struct request request = {
        .sides = {{.step = EVERY_STEP}, {.step = EVERY_STEP}},
        .rank = EVERY_RANK,
        .factor = DEFAULT_FACTOR,
    };
    const struct flag flags[] = {
        {"factor", .take = take_factor, .context = &request},
        {"json", .is_given = &request.as_json},
        {"rank", .number = &request.rank, .most = INT32_MAX},
        {"run", .take = take_run, .context = &request},
        {"step", .take = take_step, .context = &request},
    };
    int first =
        read_flags(count, arguments, (struct syntax){HELP, flags, .flag_count = COUNT_OF(flags)});
    if (count - first > SIDES) {
        message("'guard compare' reads one folder or two");
        return STATUS_TROUBLE;
    }
    struct side *sides = request.sides;
    sides[0].folder = first < count ? arguments[first] : option_from_environment(OPTION_DIR);
    sides[1].folder = first < count ? arguments[count - 1] : sides[0].folder;
    int status = sides_choose(sides) ? compare(&request) : STATUS_TROUBLE;
    for (size_t i = 0; i < SIDES; i++) {
        traces_free(&sides[i].traces);
    }
    return status;
}

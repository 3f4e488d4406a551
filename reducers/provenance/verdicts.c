#include "reducers/provenance/verdicts.h"

#include "common/model/progress.h"
#include "common/system/system.h"
#include "reducers/provenance/bad_value.h"
#include "reducers/provenance/excuses.h"
#include "reducers/provenance/spoilt_steps.h"
#include "reducers/provenance/suspects.h"

enum {
    /* A job may print, gather and save between meeting a bad value and giving up. */
    OPS_BEFORE_FAILURE = 256
};

static enum job_kind job_kind;
static uint64_t last_error_index; /* of the last op that met a value which is an error */

void origins_learn_job_kind(enum job_kind learnt)
{
    job_kind = learnt;
}

static void report(struct origin *origin, enum severity severity, struct harm harm)
{
    if (origin->is_error || (origin->is_reported && severity != SEVERITY_ERROR)) {
        return;
    }
    origin->is_reported = true;
    origin->is_error = severity == SEVERITY_ERROR;
    bad_value_report(origin, severity, harm);
}

/* Returns whether it is an error that the user will hear of. */
static bool note_if_error(struct origin *origin, uint64_t index)
{
    bool is_heard = origin->is_error && !origin_is_silenced(origin);
    last_error_index = is_heard ? max_u64(last_error_index, index) : last_error_index;
    return is_heard;
}

static bool ruins_step(enum sink sink)
{
    return sink == SINK_LOSS || sink == SINK_WEIGHTS || sink == SINK_OPTIMIZER_STATE ||
           sink == SINK_BUFFERS;
}

static void give_verdict(struct origin *origin, const struct rule *rule, struct harm harm)
{
    if (rule->severity == SEVERITY_NOTE || origin_is_excused(origin, &harm, rule->excuses)) {
        return;
    }
    harm.sink = rule->told_as;
    /* A last look cannot tell new harm from what an earlier error has left in the weights. */
    bool is_echo = (harm.sink != SINK_CHECK && harm_echoes_ruin(origin, &harm)) ||
                   (rule->sink == SINK_KEPT_WEIGHTS && any_step_is_ruined());
    if (ruins_step(harm.sink) || harm.sink == SINK_GRADIENTS) {
        step_spoil(harm.op.step);
    }
    if ((ruins_step(harm.sink) || rule->sink == SINK_GRADIENTS) && !origin_is_silenced(origin)) {
        step_ruin(&harm);
    }
    if (!is_echo) {
        report(origin, rule->severity, harm);
    }
    origin->is_reported = true;
    origin->is_error |= rule->severity == SEVERITY_ERROR;
}

void origin_reaches(struct origin *origin, struct harm harm)
{
    const struct rule *rule = rule_for(origin, &harm, job_kind);
    if (rule == NULL || harm.op.scope.region.is_ignored) {
        return;
    }
    if (harm.sink == SINK_CHECK && origin->is_error) {
        bad_value_report_known(origin, harm);
    } else if (rule->patience == AT_ONCE) {
        give_verdict(origin, rule, harm);
    } else if (!origin->is_error && (origin_is_accident(origin) || harm.is_one_number)) {
        suspects_add(origin, rule, &harm);
    }
    note_if_error(origin, harm.index);
}

/* One fault may make many origins, which meet later or lie in gradients that are tested in turn. */
static void judge_suspects(bool (*is_due)(const struct suspect *, const void *), const void *now)
{
    bool has_gradient_error = false;
    struct suspect *suspect = NULL;
    for (size_t position = 0; (suspect = suspect_at(position)) != NULL;) {
        if (!is_due(suspect, now)) {
            position++;
            continue;
        }
        struct origin *origin = suspect->origin;
        bool is_gradient = suspect->rule->told_as == SINK_GRADIENTS;
        bool is_echo = (is_gradient && has_gradient_error) ||
                       (origin->is_merged && last_error_index >= origin->producer.index);
        origin->is_merged |= is_echo;
        if (!origin->is_error && !is_echo) {
            give_verdict(origin, suspect->rule, suspect->harm);
            has_gradient_error |= note_if_error(origin, suspect->last_index) && is_gradient;
        }
        suspect_remove(suspect);
    }
}

static bool is_overtaken(const struct suspect *suspect, const void *now)
{
    const struct pending_op *pending = now;
    if (suspect->origin->is_error) {
        return true;
    }
    if (suspect->rule->severity == SEVERITY_NOTE) {
        return pending->index > suspect->last_index + OPS_BEFORE_FAILURE;
    }
    bool has_next_gradients =
        pending->reads_into == SINK_LOSS && pending->index > suspect->harm.index;
    bool is_next_step =
        pending->label.step > suspect->harm.op.step && pending->label.scope.phase == PHASE_FORWARD;
    return is_next_step || (has_next_gradients && suspect->rule->told_as == SINK_GRADIENTS);
}

void verdicts_follow(const struct pending_op *pending)
{
    suspects_follow(pending);
    if (suspect_at(0) != NULL) {
        judge_suspects(is_overtaken, pending);
    }
}

static bool is_overdue(const struct suspect *suspect, const void *now)
{
    return suspect->deadline <= *(const int64_t *)now;
}

void verdicts_note_time(void)
{
    if (suspect_at(0) != NULL) {
        judge_suspects(is_overdue, &(int64_t){milliseconds_on(CLOCK_MONOTONIC)});
    }
}

/* The rule for what the job only held is the last, so anything that it looked at comes first. */
static bool explains_failure_better(const struct suspect *a, const struct suspect *b)
{
    return a->rule != b->rule ? a->rule < b->rule : a->last_index > b->last_index;
}

static bool is_error_just_before(uint64_t index)
{
    return last_error_index > index - min_u64(index, OPS_BEFORE_FAILURE);
}

static void blame_failure(uint64_t last_index)
{
    uint64_t first_index = last_index - min_u64(last_index, OPS_BEFORE_FAILURE);
    if (is_error_just_before(last_index)) {
        return;
    }
    const struct suspect *best = NULL;
    const struct suspect *each = NULL;
    for (size_t position = 0; (each = suspect_at(position)) != NULL; position++) {
        struct harm harm = each->harm;
        harm.precedes_failure = true;
        if (each->last_index >= first_index && !origin_is_silenced(each->origin) &&
            !origin_is_excused(each->origin, &harm, excuses_at_failure(&harm)) &&
            (best == NULL || explains_failure_better(each, best))) {
            best = each;
        }
    }
    if (best != NULL) {
        struct harm harm = best->harm;
        harm.precedes_failure = true;
        harm.sink = best->rule->told_as;
        report(best->origin, SEVERITY_ERROR, harm);
        note_if_error(best->origin, last_index);
        step_ruin(&harm);
    }
}

bool verdicts_conclude(bool has_failed, uint64_t last_index)
{
    if (has_failed) {
        blame_failure(last_index);
    }
    judge_suspects(is_overdue, &(int64_t){INT64_MAX});
    return has_failed && is_error_just_before(last_index);
}

void origin_stalls_scaler(struct origin *origin, struct harm harm)
{
    if (origin != NULL) {
        report(origin, SEVERITY_ERROR, harm);
        note_if_error(origin, next_op_index());
    } else {
        bad_value_report_stall(harm);
    }
}

void origin_fades(struct origin *origin)
{
    bool is_echo = origin->is_merged || origin_follows_ruin(origin);
    if (!origin->is_reported && !is_echo && origin->producer.cause >= CAUSE_UNSCANNED) {
        bad_value_report_harmless(origin, excuse_of(origin));
    }
}

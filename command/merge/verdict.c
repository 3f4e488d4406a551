#include "command/merge/verdict.h"

#include <limits.h>

/* Within a step, each is likelier to be the cause of those after it than the other way round. */
enum weight {
    WEIGHT_DISAGREEMENT,
    WEIGHT_ECHOED_ORIGIN,
    WEIGHT_ORIGIN,
    WEIGHT_UNTRACED_VALUE,
    WEIGHT_DEVICE_FAULT,
    WEIGHT_DRIFT,
    WEIGHT_ENDING,
    WEIGHT_HAZARD /* it may have done no harm yet */
};

static bool has(const json_t *finding, const char *field, const char *value)
{
    return strcmp(string_field(finding, field), value) == 0;
}

static bool has_made_bad_values(const json_t *race, const json_t *findings)
{
    const json_t *folded = json_object_get(race, "folded");
    for (size_t i = 0; i < json_array_size(folded); i++) {
        if (!has(json_array_get(findings, (size_t)number_at(folded, i)), "check", "order")) {
            return true;
        }
    }
    return false;
}

static enum weight weight_of(const json_t *finding, const json_t *findings)
{
    if (json_object_get(finding, "echo_ranks") != NULL) {
        return WEIGHT_ECHOED_ORIGIN;
    }
    if (has(finding, "check", "value") || has_made_bad_values(finding, findings)) {
        bool is_untraced = has(finding, "kind", "received") || has(finding, "kind", "first-seen");
        return is_untraced ? WEIGHT_UNTRACED_VALUE : WEIGHT_ORIGIN;
    }
    if (has(finding, "kind", DEVICE_FAULT)) {
        return WEIGHT_DEVICE_FAULT;
    }
    if (has(finding, "kind", "replica-drift")) {
        return WEIGHT_DRIFT;
    }
    if (has(finding, "kind", "mismatch") || has(finding, "kind", "different-bytes")) {
        return WEIGHT_DISAGREEMENT;
    }
    return has(finding, "check", "collective") ? WEIGHT_ENDING : WEIGHT_HAZARD;
}

/* A restart goes on from its first attempt's checkpoint, so the two are one launch. */
static json_int_t launch_of(const json_t *finding, const json_t *jobs)
{
    json_int_t job = number_field(finding, "job");
    while (job > 0 && number_field(json_array_get(jobs, (size_t)job), "attempt") > 0) {
        job--;
    }
    return job;
}

static json_int_t step_of(const json_t *finding)
{
    json_int_t step = number_field(finding, "step");
    return step > 0 ? step : LLONG_MAX;
}

static bool comes_before(const json_t *a, const json_t *b, const json_t *findings,
                         const json_t *jobs)
{
    enum weight of_a = weight_of(a, findings);
    enum weight of_b = weight_of(b, findings);
    json_int_t keys[][2] = {
        {launch_of(b, jobs), launch_of(a, jobs)},
        {of_a == WEIGHT_HAZARD, of_b == WEIGHT_HAZARD},
        {of_a == WEIGHT_ENDING, of_b == WEIGHT_ENDING},
        {number_field(a, "job"), number_field(b, "job")},
        {step_of(a), step_of(b)},
        {of_a, of_b},
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (keys[i][0] != keys[i][1]) {
            return keys[i][0] < keys[i][1];
        }
    }
    return false;
}

json_t *choose_verdict(const json_t *findings, const json_t *jobs)
{
    json_t *best = NULL;
    for (size_t i = 0; i < json_array_size(findings); i++) {
        json_t *finding = json_array_get(findings, i);
        if (severity_of(finding) == SEVERITY_NOTE ||
            (best != NULL && severity_of(finding) > severity_of(best))) {
            break;
        }
        if (!is_folded(finding) && (best == NULL || comes_before(finding, best, findings, jobs))) {
            best = finding;
        }
    }
    return best;
}

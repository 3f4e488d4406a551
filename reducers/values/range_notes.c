#include "reducers/values/range_notes.h"

#include "reducers/findings/finding_access.h"
#include "reducers/provenance/value_finding.h"
#include "reducers/sampling/watch.h"

static const double NEAR_THE_LIMIT = 0.25;
static const double MOST = 0.5;
static const double NEARLY_ALL = 0.95;

/* A handful of elements has no meaningful share. */
enum {
    SMALLEST_SAMPLE = 32
};

static double abs_max_of(const struct version *version)
{
    return float_magnitude(version->dtype, version->result.abs_max);
}

static double smallest_normal(void)
{
    return float_magnitude(DTYPE_F16, 1ULL << float_format_of(DTYPE_F16)->mantissa_bits);
}

static void report(enum topic topic, uint64_t key, const struct pending_op *pending,
                   const struct version *version, double share)
{
    const char *kind = topic == TOPIC_HEADROOM ? "headroom" : "underflow";
    struct finding *finding = value_finding_open_on(kind, SEVERITY_NOTE, key, &pending->label);
    if (finding == NULL) {
        return;
    }
    finding->share = share;
    finding->evidence.topic = topic;
    finding->evidence.tally = (struct tally){.subnormals = version->result.subnormal_count,
                                             .zeros = version->result.zero_count,
                                             .abs_max = abs_max_of(version)};
    finding_set_tensor(finding, version->dtype, version->shape, version_element_count(version));
    finding_add_op(finding, "written", &pending->label);
    value_finding_set_frames(finding, recent_ops_up_to(pending->index));
    finding_publish(finding);
}

/* Only the op that crosses the line is noted. Masks are made of the limit itself. */
static void note_headroom(const struct pending_op *pending, const struct version *version)
{
    double limit = float_limit(DTYPE_F16);
    double abs_max = abs_max_of(version);
    if (abs_max < NEAR_THE_LIMIT * limit || abs_max == limit || pending->input_count == 0) {
        return;
    }
    watch_note_sign(SIGN_NEAR_THE_LIMIT, &pending->label);
    for (size_t i = 0; i < pending->input_count; i++) {
        const struct version *input = pending->inputs[i].version;
        bool is_near = !input->has_result || input->result.inf_count > 0 ||
                       abs_max_of(input) >= NEAR_THE_LIMIT * limit;
        if (is_near && (input->dtype == DTYPE_F16 || pending->effect != EFFECT_CONVERT)) {
            return;
        }
    }
    uint64_t key = hash_string(pending->label.site->digest, pending->label.name);
    report(TOPIC_HEADROOM, key, pending, version, abs_max / limit);
}

/* Masks and ReLU make zeros too, so zeros count only beside a sign of tiny values. */
static bool has_tiny_values(const struct pending_op *pending, const struct version *version)
{
    uint64_t nonzero = version_element_count(version) - version->result.zero_count;
    if (nonzero > 0) {
        return (double)version->result.subnormal_count > MOST * (double)nonzero;
    }
    bool has_tiny_input = false;
    for (size_t i = 0; i < pending->input_count; i++) {
        const struct version *input = pending->inputs[i].version;
        if (!input->has_result || abs_max_of(input) == 0) {
            return false;
        }
        has_tiny_input = has_tiny_input || abs_max_of(input) < smallest_normal();
    }
    return has_tiny_input;
}

static void note_underflow(const struct pending_op *pending, const struct version *version)
{
    const struct scan_result *result = &version->result;
    uint64_t count = version_element_count(version);
    double share = (double)(result->subnormal_count + result->zero_count) / (double)count;
    if (count < SMALLEST_SAMPLE || share <= MOST || !has_tiny_values(pending, version)) {
        return;
    }
    /* Two notes at most, so that a mild case cannot stand for a grave one. */
    report(TOPIC_UNDERFLOW, share > NEARLY_ALL, pending, version, share);
}

void note_range_of(const struct pending_op *pending, const struct output *output)
{
    const struct version *version = output->version;
    if (version->dtype != DTYPE_F16 || !version->has_result || !output->is_sized ||
        version->result.first_bad != SCAN_NO_INDEX || output_is_unchanged(output)) {
        return;
    }
    /* A loss scaler keeps gradients near the limit on purpose. */
    if (scope_makes_gradients(&pending->label.scope)) {
        note_underflow(pending, version);
    } else if (pending->label.scope.phase <= PHASE_FORWARD) {
        note_headroom(pending, version);
    }
}

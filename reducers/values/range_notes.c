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

static double abs_max_of(const struct value *value)
{
    return float_magnitude(value->dtype, value->result.abs_max);
}

static double smallest_normal(void)
{
    return float_magnitude(DTYPE_F16, 1ULL << float_format_of(DTYPE_F16)->mantissa_bits);
}

static void report(enum topic topic, uint64_t key, const struct link *link,
                   const struct value *value, double share)
{
    const char *kind = topic == TOPIC_HEADROOM ? "headroom" : "underflow";
    struct finding *finding = value_finding_open_on(kind, SEVERITY_NOTE, key, &link->label);
    if (finding == NULL) {
        return;
    }
    finding->share = share;
    finding->evidence.topic = topic;
    finding->evidence.tally = (struct tally){.subnormals = value->result.subnormal_count,
                                             .zeros = value->result.zero_count,
                                             .abs_max = abs_max_of(value)};
    finding_set_tensor(finding, value->dtype, value->shape, value_element_count(value));
    finding_add_op(finding, "written", &link->label);
    value_finding_set_frames(finding, history_up_to(link->index));
    finding_publish(finding);
}

/* Only the op that crosses the line is noted. Masks are made of the limit itself. */
static void note_headroom(const struct link *link, const struct value *value)
{
    double limit = float_limit(DTYPE_F16);
    double abs_max = abs_max_of(value);
    if (abs_max < NEAR_THE_LIMIT * limit || abs_max == limit || link->input_count == 0) {
        return;
    }
    watch_note_sign(SIGN_NEAR_THE_LIMIT, &link->label);
    for (size_t i = 0; i < link->input_count; i++) {
        const struct value *input = link->inputs[i].value;
        bool is_near = !input->has_result || input->result.inf_count > 0 ||
                       abs_max_of(input) >= NEAR_THE_LIMIT * limit;
        if (is_near && (input->dtype == DTYPE_F16 || link->effect != EFFECT_CONVERT)) {
            return;
        }
    }
    uint64_t key = hash_string(link->label.site->digest, link->label.name);
    report(TOPIC_HEADROOM, key, link, value, abs_max / limit);
}

/* Masks and ReLU make zeros too, so zeros count only beside a sign of tiny values. */
static bool has_tiny_values(const struct link *link, const struct value *value)
{
    uint64_t nonzero = value_element_count(value) - value->result.zero_count;
    if (nonzero > 0) {
        return (double)value->result.subnormal_count > MOST * (double)nonzero;
    }
    bool has_tiny_input = false;
    for (size_t i = 0; i < link->input_count; i++) {
        const struct value *input = link->inputs[i].value;
        if (!input->has_result || abs_max_of(input) == 0) {
            return false;
        }
        has_tiny_input = has_tiny_input || abs_max_of(input) < smallest_normal();
    }
    return has_tiny_input;
}

static void note_underflow(const struct link *link, const struct value *value)
{
    const struct scan_result *result = &value->result;
    uint64_t count = value_element_count(value);
    double share = (double)(result->subnormal_count + result->zero_count) / (double)count;
    if (count < SMALLEST_SAMPLE || share <= MOST || !has_tiny_values(link, value)) {
        return;
    }
    /* Two notes at most, so that a mild case cannot stand for a grave one. */
    report(TOPIC_UNDERFLOW, share > NEARLY_ALL, link, value, share);
}

void note_range_of(const struct link *link, const struct output *output)
{
    const struct value *value = output->value;
    if (value->dtype != DTYPE_F16 || !value->has_result || !output->is_sized ||
        value->result.first_bad != SCAN_NO_INDEX || output_is_unchanged(output)) {
        return;
    }
    /* A loss scaler keeps gradients near the limit on purpose. */
    if (link->label.scope.phase == PHASE_BACKWARD) {
        note_underflow(link, value);
    } else if (link->label.scope.phase != PHASE_OPTIMIZER) {
        note_headroom(link, value);
    }
}

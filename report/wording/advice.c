#include "report/wording/advice.h"

#include "report/wording/arithmetic_words.h"

#define ON_HALF_EPSILON                                                                         \
    "An epsilon such as Adam's 1e-8 is zero in fp16, which leads to 0/0. Keep the weights and " \
    "the optimizer's state in fp32."
#define ON_DERIVATIVES                                                                             \
    "Look for a point where the forward op has no finite derivative, such as a root, a norm or a " \
    "logarithm at zero, even if it is masked out later."

static const char *const BY_CAUSE[] = {
    [CAUSE_UNWRITTEN] = "No op was seen to write these bytes. Look for a buffer that is allocated "
                        "empty and not filled.",
    [CAUSE_FILLED] = "The value was put there, not computed. Check that it is masked out later.",
    [CAUSE_RECEIVED] = "It came from another rank: 'guard report' names which.",
    [CAUSE_REDUCED] = "This rank's part was clean. Either another rank sent it ('guard report' "
                      "names which) or the reduction overflowed.",
    [CAUSE_UPLOADED] = "It was on the host already: in a batch, or in weights as they were loaded.",
    [CAUSE_RACED] = "That op is in a race, which has a finding of its own. Fix that first.",
    [CAUSE_UNSCANNED] = "That op, its inputs or work before it could not be scanned, so the place "
                        "is a guess: the value may be older.",
    [CAUSE_CORRUPTED] = "That op only copies or fills, and what it read was clean. Suspect a stray "
                        "write by another kernel, or the hardware.",
};

static const char *const BY_HARM[SINK_OUTPUT + 1] = {
    [SINK_BUFFERS] = "Skipping the step does not undo that. ",
    [SINK_TEST] = "The job was not seen to replace it, or to train on that batch. ",
    [SINK_OUTPUT] = "That this made the job fail is not certain. ",
};

static enum dtype dtype_of(const struct finding *finding)
{
    return finding->evidence.buffer.tensor.element.dtype;
}

static void add_module(struct text *advice, const struct scope *scope)
{
    const char *path = scope->module != NULL ? scope->module->path : NULL;
    bool is_named = path != NULL && path[0] != '\0';
    text_add(advice, "%s%s", is_named ? "the module " : "this op", is_named ? path : "");
}

static void advise_on_overflow(struct text *advice, const struct finding *finding)
{
    const struct scope *scope = &finding->accesses[0].scope;
    text_add(advice, "%s ends at %.5g. ", float_format_of(dtype_of(finding))->name,
             float_limit(dtype_of(finding)));
    if (float_limit(dtype_of(finding)) > float_limit(DTYPE_F16)) {
        text_add(advice, "A wider type is unlikely to help. Look for a tiny divisor, or values "
                         "that grow from step to step.");
    } else if (scope->phase == PHASE_OPTIMIZER) {
        text_add(advice, "Keep the weights and the optimizer's state in fp32.");
    } else {
        text_add(advice, "Run ");
        add_module(advice, scope);
        text_add(advice, " in bf16 or fp32, or scale its inputs down.");
        if (scope->phase == PHASE_BACKWARD && finding->evidence.value.sink != SINK_LOSS_SCALER) {
            text_add(advice, " A dynamic loss scaler would have skipped this step.");
        }
    }
}

static void advise_on_nan(struct text *advice, const struct finding *finding)
{
    enum phase phase = finding->accesses[0].scope.phase;
    text_add(advice, "None of its inputs held a NaN. ");
    if (finding->evidence.value.is_masked_softmax) {
        text_add(advice, "A softmax over a row that is masked in full gives one. Leave a position "
                         "unmasked in each row, or mask with the type's minimum in place of -inf.");
    } else if (phase == PHASE_OPTIMIZER && dtype_of(finding) == DTYPE_F16) {
        text_add(advice, ON_HALF_EPSILON);
    } else if (phase == PHASE_BACKWARD) {
        text_add(advice, ON_DERIVATIVES);
    } else {
        text_add(advice, "Look for 0/0, inf - inf, 0 * inf, or the root or logarithm of a negative "
                         "number.");
    }
}

static void advise_on_arithmetic(struct text *advice, const struct finding *finding)
{
    enum arithmetic arithmetic = finding->evidence.value.arithmetic;
    const struct scope *scope = &finding->accesses[0].scope;
    bool divides =
        arithmetic == ARITHMETIC_DIVISION_BY_ZERO || arithmetic == ARITHMETIC_ZERO_BY_ZERO;
    if (arithmetic == ARITHMETIC_CAST) {
        text_add(advice, "%s ends at %.5g. ", float_format_of(dtype_of(finding))->name,
                 float_limit(dtype_of(finding)));
    }
    if (divides && scope->phase == PHASE_OPTIMIZER && dtype_of(finding) == DTYPE_F16) {
        text_add(advice, ON_HALF_EPSILON);
    } else if (scope->has_forward_site && (divides || arithmetic == ARITHMETIC_ZERO_TIMES_INF)) {
        text_add(advice, ON_DERIVATIVES);
    } else {
        text_add(advice, "%s", ARITHMETIC_WORDS[arithmetic].advice);
    }
}

static void advise_on_upload(struct text *advice, const struct finding *finding)
{
    if (finding->evidence.value.is_in_parameter) {
        text_add(advice, "It was in the weights as they were loaded or initialised, on the host.");
    } else if (finding->terms.samples.count > 0) {
        text_add(advice, "It was in the batch already, on the host.");
    } else {
        text_add(advice, "%s", BY_CAUSE[CAUSE_UPLOADED]);
    }
}

void advise_on(struct text *advice, const struct finding *finding)
{
    const struct value_evidence *value = &finding->evidence.value;
    if (value->sink == SINK_LOSS_SCALER) {
        text_add(advice, "The loss scale is at %g and every step is still skipped, so %s. ",
                 value->loss_scale,
                 value->loss_scale <= 1 ? "a lower scale will not help"
                                        : "scaling cannot help unless it may go lower");
    }
    if (finding->evidence.topic == TOPIC_UNEXPLAINED_STALL) {
        text_add(advice, "The overflow was not seen on this rank: see the other ranks' findings, "
                         "or run with GUARD_MODE=full.");
        return;
    }
    if (BY_HARM[value->sink] != NULL && !(value->sink == SINK_TEST && value->precedes_failure)) {
        text_add(advice, "%s", BY_HARM[value->sink]);
    }
    if (value->has_crossed_gap && value->cause != CAUSE_UNSCANNED) {
        text_add(advice, "Ops in between were not scanned, so the connection is a guess. ");
    }
    if (value->rival != NULL) {
        text_add(advice,
                 "The place is a guess: %s may have made it again, since it was given "
                 "that buffer to write and is not known to read it. ",
                 value->rival);
    }
    if (value->race_kind != NULL && value->cause != CAUSE_RACED) {
        text_add(advice, "Its inputs go back to the race shown: fix that first. ");
    }
    if (finding->placement != NULL) {
        text_add(advice, "The ops between were not scanned, so which of them made it is a guess.");
    } else if (value->arithmetic != ARITHMETIC_UNKNOWN) {
        advise_on_arithmetic(advice, finding);
    } else if (value->cause == CAUSE_UPLOADED) {
        advise_on_upload(advice, finding);
    } else if (value->cause != CAUSE_COMPUTED) {
        text_add(advice, "%s", BY_CAUSE[value->cause]);
    } else if (value->badness == BAD_NAN) {
        advise_on_nan(advice, finding);
    } else {
        advise_on_overflow(advice, finding);
    }
    if (value->cause == CAUSE_UNSCANNED && value->is_watch_mode) {
        text_add(advice, " Watch mode now scans every op, and names the origin if this recurs. "
                         "If it does not, repeat the step with GUARD_MODE=full.");
    }
    if (finding->accesses[0].scope.phase == PHASE_FORWARD && dtype_of(finding) == DTYPE_F16 &&
        value->sink != SINK_LOSS_SCALER) {
        text_add(advice, " A lower loss scale will not help: this is the forward pass.");
    }
}

/* The words for bad values, and for values that are near the ends of their range or unwritten. */
#include <inttypes.h>

#include "report/wording/advice.h"
#include "report/wording/arithmetic_words.h"
#include "report/wording/nouns.h"
#include "report/wording/topics.h"

static const double PERCENT = 100;

static const char *const BADNESS_NAMES[] = {[BAD_NAN] = "NaN", [BAD_INF] = "inf"};

static const struct {
    const char *name;
    const char *phrase;
} HARMS[] = {
    [SINK_NONE] = {"computed", ""},
    [SINK_HOST] = {"host", " reached the host"},
    [SINK_COLLECTIVE] = {"collective", " reached a collective"},
    [SINK_LOSS] = {"loss", " reached the loss"},
    [SINK_WEIGHTS] = {"weights", " reached the weights"},
    [SINK_OPTIMIZER_STATE] = {"optimizer-state", " reached the optimizer's state"},
    [SINK_LOSS_SCALER] = {"loss-scaler", " keeps the loss scaler skipping"},
    [SINK_CHECK] = {"check", " reached the check"},
    [SINK_BUFFERS] = {"buffers", " reached a module's buffers"},
    [SINK_GRADIENTS] = {"gradients", " reached the gradients or their norm"},
    [SINK_DECISION] = {"decision", " reached a choice of elements"},
    [SINK_INTEGERS] = {"decision", " was cast to integers"},
    [SINK_TEST] = {"test", " reached a test of the job's"},
    [SINK_DIVISOR] = {"zeros", " became a divisor, and turned numbers into zeros"},
    [SINK_OUTPUT] = {"held", " was still there"},
};

/* Each says only what was seen. */
static const struct {
    const char *name;
    const char *sentence;
} EXCUSES[EXCUSE_COUNT] = {
    [EXCUSE_UNUSED] = {"unused", "It was not seen to reach a loss, a weight or the host."},
    [EXCUSE_GARBAGE] = {"garbage", "It lay in memory that no op was seen to write."},
    [EXCUSE_MASK] = {"mask", "It is made as masks are."},
    [EXCUSE_NEGATIVE_INF] = {"negative-inf", "It stayed -inf, as the logarithm of zero does."},
    [EXCUSE_BOUND] = {"bound", "It stayed inf among finite numbers, and was only compared."},
    [EXCUSE_INITIAL_WEIGHTS] = {"initial-weights", "It is a -inf in weights before training."},
    [EXCUSE_OWN_DATA] = {"own-data", "The job put it there, and no module computed on it."},
    [EXCUSE_OTHER_RANK] = {"other-rank", "It came from another rank."},
    [EXCUSE_LOSS_SCALING] = {"loss-scaling",
                             "Gradients overflow now and then under a loss scaler."},
    [EXCUSE_SCALED_LOSS] = {"loss-scaling", "A loss overflows now and then under a loss scaler."},
    [EXCUSE_REPLACED] = {"replaced", "A later op read it and wrote only finite numbers."},
    [EXCUSE_LEFT_OUT] = {"left-out", "The job looked at it, and was not seen to skip its batch."},
    [EXCUSE_PADDING] = {"padding", "It may be the padding of a flat buffer."},
};

/* The phrase stands between "NaN" or "inf" and the op's name. */
static const char *const PHRASES[] = {
    [CAUSE_UNWRITTEN] = "found in memory read by",
    [CAUSE_FILLED] = "filled in by",
    [CAUSE_RECEIVED] = "received by",
    [CAUSE_REDUCED] = "from",
    [CAUSE_UPLOADED] = "copied from the host by",
    [CAUSE_RACED] = "from a race in",
    [CAUSE_UNSCANNED] = "first seen at",
    [CAUSE_CORRUPTED] = "found in the output of",
    [CAUSE_COMPUTED] = "computed by",
};

static void word_birth(struct words *words)
{
    const struct evidence *evidence = words->evidence;
    buffer_describe(&evidence->buffer, &words->buffer);
    text_add(&words->buffer, " with %" PRIu64 " inf and %" PRIu64 " NaN", evidence->tally.infs,
             evidence->tally.nans);
    if (evidence->value.cause == CAUSE_COMPUTED && evidence->value.input_abs_max > 0) {
        struct text detail = TEXT_IN(words->finding->accesses[0].detail);
        text_add(&detail, "from inputs of abs max %.4g", evidence->value.input_abs_max);
    }
}

static void add_line(struct text *text, const struct finding_access *born)
{
    const char *line = site_innermost_line(born->site);
    if (line != NULL && frame_is_python(line)) {
        const char *slash = strrchr(line, '/');
        const char *file = slash != NULL ? slash + 1 : line;
        text_add(text, "%s %.*s", born->scope.has_forward_site ? " for the gradient of" : " at",
                 (int)length_of_file_and_line(file), file);
    }
}

static void word_origin(struct words *words)
{
    const struct value_evidence *value = &words->evidence->value;
    const struct arithmetic_words *arithmetic = &ARITHMETIC_WORDS[value->arithmetic];
    const char *badness = BADNESS_NAMES[value->badness];
    const char *type = float_format_of(words->evidence->buffer.tensor.element.dtype)->name;
    struct text *message = &words->message;
    const struct finding_access *born = &words->finding->accesses[0];
    words->finding->terms.arithmetic = arithmetic->name;
    if (value->is_in_parameter && value->cause == CAUSE_UPLOADED) {
        text_add(message, "%s in the weight %s", badness, words->finding->terms.parameter);
        return;
    }
    if (value->cause == CAUSE_UPLOADED && scope_is_in_builtin(&born->scope)) {
        text_add(message, "%s copied from the host", badness);
        add_line(message, born);
        return;
    }
    if (value->arithmetic == ARITHMETIC_CAST) {
        text_add(message, "%s from %s %s in ", badness, arithmetic->phrase, type);
    } else if (value->arithmetic != ARITHMETIC_UNKNOWN) {
        text_add(message, "%s from %s in ", badness, arithmetic->phrase);
    } else if (value->cause == CAUSE_COMPUTED && value->badness == BAD_INF) {
        text_add(message, "%s overflow in ", type);
    } else if (words->finding->placement != NULL) {
        text_add(message, "%s born at or near ", badness);
    } else {
        text_add(message, "%s %s ", badness, PHRASES[value->cause]);
    }
    text_add(message, "%s", plain_name_of(born->op, &born->scope));
    add_line(message, born);
}

static void word_harm(struct words *words)
{
    const struct value_evidence *value = &words->evidence->value;
    struct text *message = &words->message;
    word_origin(words);
    words->finding->harm = HARMS[value->sink].name;
    text_add(message, "%s", HARMS[value->sink].phrase);
    if (value->sink == SINK_LOSS_SCALER) {
        text_add(message, ": %u steps in a row", value->skipped_steps);
        return;
    }
    if (value->sink == SINK_CHECK) {
        text_add(message, " '%s'", value->sink_name);
    }
    if (value->arrived_as != value->badness) {
        text_add(message, value->sink != SINK_NONE ? " as NaN" : " led to NaN");
    }
    if (value->precedes_failure) {
        text_add(message, " just before the job failed");
    }
}

void word_bad_value(struct words *words)
{
    word_birth(words);
    word_harm(words);
    for (size_t i = 0; i < words->finding->access_count; i++) {
        struct finding_access *access = &words->finding->accesses[i];
        if (strcmp(access->role, ROLE_RACE_OF) == 0) {
            struct text detail = TEXT_IN(access->detail);
            text_add(&detail, "in the finding '%s'", words->evidence->value.race_kind);
        }
        const char *phrase = ARITHMETIC_WORDS[words->evidence->value.arithmetic_of_nan].phrase;
        if (strcmp(access->role, ROLE_MADE_NAN) == 0 && phrase != NULL) {
            struct text detail = TEXT_IN(access->detail);
            text_add(&detail, "as %s", phrase);
        }
    }
    advise_on(&words->advice, words->finding);
}

void word_failed_check(struct words *words)
{
    word_birth(words);
    word_harm(words);
    text_add(&words->advice, "Its origin has been reported as an error already.");
}

void word_unexplained_stall(struct words *words)
{
    text_add(&words->message, "the loss scaler has skipped %u steps in a row",
             words->evidence->value.skipped_steps);
    text_add(&words->buffer, "the gradients");
    advise_on(&words->advice, words->finding);
}

void word_harmless(struct words *words)
{
    const struct value_evidence *value = &words->evidence->value;
    word_birth(words);
    word_origin(words);
    text_add(&words->message, " was not seen to do harm");
    words->finding->excuse = EXCUSES[value->excuse].name;
    text_add(&words->advice, "%s", EXCUSES[value->excuse].sentence);
    bool is_half = words->evidence->buffer.tensor.element.dtype == DTYPE_F16;
    if (value->excuse == EXCUSE_REPLACED && value->badness == BAD_INF && is_half) {
        text_add(&words->advice, " The result may differ from that in bf16 or fp32.");
    }
}

static void word_finite_buffer(struct words *words)
{
    buffer_describe(&words->evidence->buffer, &words->buffer);
    text_add(&words->buffer, " with abs max %.4g", words->evidence->tally.abs_max);
}

void word_headroom(struct words *words)
{
    word_finite_buffer(words);
    text_add(&words->message, "the output of %s has reached %.0f%% of fp16's limit",
             words->finding->accesses[0].op, PERCENT * words->finding->share);
    text_add(&words->advice,
             "It overflows if it grows %.1f times. bf16 and fp32 have far more room.",
             float_limit(DTYPE_F16) / words->evidence->tally.abs_max);
}

void word_underflow(struct words *words)
{
    const struct tally *tally = &words->evidence->tally;
    const struct tensor *tensor = &words->evidence->buffer.tensor;
    word_finite_buffer(words);
    text_add(&words->message,
             "%.0f%% of an fp16 gradient is subnormal or zero (%" PRIu64 " and %" PRIu64
             " of %" PRIu64 "); the first is shown",
             PERCENT * words->finding->share, tally->subnormals, tally->zeros,
             tensor->bytes / tensor->element.size);
    text_add(&words->advice,
             "Some healthy layers reach two thirds. If these weights stop learning, "
             "raise the loss scale or use bf16.");
}

void word_unwritten(struct words *words)
{
    text_add(&words->message,
             "%s computes on a tensor that was allocated empty and not seen to be written",
             words->finding->accesses[0].op);
    text_add(&words->advice, "Unless it was filled in a way that the guard cannot see, it holds "
                             "whatever was in that memory before. Fill it first, or allocate it "
                             "with torch.zeros.");
}

static void add_element(struct text *text, const struct shape *shape, uint64_t offset)
{
    uint64_t index[SHAPE_KEPT_RANK] = {0};
    shape_locate(shape, offset, index);
    text_add_index(text, index, shape->rank);
}

void word_mixed_garbage(struct words *words)
{
    const struct garbage_evidence *part = &words->evidence->garbage;
    const struct shape *shape = &words->evidence->buffer.tensor.shape;
    struct text *message = &words->message;
    text_add(message, "%s mixes the unwritten part of an empty tensor into other elements: ",
             words->finding->accesses[0].op);
    add_element(message, shape, part->first);
    text_add(message, " to ");
    add_element(message, shape, part->last);
    text_add(message, "%s", part->has_more ? ", and more" : "");
    text_add(&words->advice,
             "Unless that part was filled in a way that the guard cannot see, it holds whatever "
             "was in that memory before. A factor of 0 does not help if that is a NaN. Cut it "
             "off first, or allocate the tensor with torch.zeros.");
}

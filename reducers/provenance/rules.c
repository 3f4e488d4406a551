#include "reducers/provenance/rules.h"

#include "reducers/provenance/excuses.h"

enum condition {
    IN_PLAIN_CUDA = 1 << 0,
    IN_OPTIMIZER = 1 << 1,
    IS_NAN = 1 << 2,
    IS_COMPUTED = 1 << 3,
    IS_REDUCED = 1 << 4,
    IS_HALF = 1 << 5,
    IS_LOSS = 1 << 6,
    IS_GRADIENT = 1 << 7,
    PASSED_MODEL = 1 << 8,
    IS_UPLOADED = 1 << 9,
    IS_ONE_NUMBER = 1 << 10,
};

#define HEARS(name) (1U << EXCUSE_##name)

/* Sets of excuses. */
enum {
    NONE = 0,
    MEANT = HEARS(MASK) | HEARS(GARBAGE),
    ROUTINE = MEANT | HEARS(NEGATIVE_INF) | HEARS(LOSS_SCALING),
    NOT_MADE_HERE = HEARS(OWN_DATA) | HEARS(PADDING),
    HANDLED = HEARS(REPLACED) | HEARS(LEFT_OUT),
    IN_STATE = NOT_MADE_HERE | HEARS(INITIAL_WEIGHTS),
    IN_PARAMETERS = MEANT | HEARS(NEGATIVE_INF) | HEARS(OWN_DATA) | HEARS(INITIAL_WEIGHTS),
    IN_GRADIENTS = MEANT | NOT_MADE_HERE | HEARS(LOSS_SCALING) | HEARS(REPLACED),
    SENT_ON = MEANT | HEARS(OWN_DATA) | HEARS(OTHER_RANK),
};

#define ERROR SEVERITY_ERROR
#define WARNING SEVERITY_WARNING
#define NOTE SEVERITY_NOTE

/* The first row whose conditions all hold applies. */
static const struct rule RULES[] = {
    {SINK_CHECK, NONE, ERROR, SINK_CHECK, AT_ONCE, NONE},
    {SINK_LOSS, NONE, ERROR, SINK_LOSS, AT_ONCE, HEARS(SCALED_LOSS)},
    {SINK_GRADIENTS, NONE, ERROR, SINK_GRADIENTS, AT_ONCE, NONE},
    {SINK_WEIGHTS, NONE, ERROR, SINK_WEIGHTS, AT_ONCE, IN_STATE},
    {SINK_KEPT_WEIGHTS, NONE, ERROR, SINK_WEIGHTS, AT_ONCE, IN_PARAMETERS},
    {SINK_OPTIMIZER_STATE, NONE, ERROR, SINK_OPTIMIZER_STATE, AT_ONCE, IN_STATE},
    {SINK_BUFFERS, NONE, ERROR, SINK_BUFFERS, AT_ONCE, ROUTINE | NOT_MADE_HERE},

    /* Nothing will ever say what such a program's loss and weights are. A sum may have overflowed
     * by itself, or be another rank's to report. */
    {SINK_OUTPUT, IN_PLAIN_CUDA | IS_NAN | IS_COMPUTED, ERROR, SINK_NONE, AT_ONCE, NONE},
    {SINK_HOST, IN_PLAIN_CUDA | IS_REDUCED, WARNING, SINK_HOST, AT_ONCE, NONE},
    {SINK_HOST, IN_PLAIN_CUDA | IS_UPLOADED, WARNING, SINK_HOST, AT_ONCE, SENT_ON},
    {SINK_HOST, IN_PLAIN_CUDA, ERROR, SINK_HOST, AT_ONCE, SENT_ON},
    {SINK_COLLECTIVE, IN_PLAIN_CUDA | IS_REDUCED, WARNING, SINK_COLLECTIVE, AT_ONCE, NONE},
    {SINK_COLLECTIVE, IN_PLAIN_CUDA, ERROR, SINK_COLLECTIVE, AT_ONCE, SENT_ON},

    /* The job may yet mend a gradient, and a loss scaler shows itself only in its step. */
    {SINK_TEST, IS_GRADIENT, ERROR, SINK_GRADIENTS, PATIENTLY, IN_GRADIENTS},
    {SINK_HOST, IS_GRADIENT, ERROR, SINK_GRADIENTS, PATIENTLY, IN_GRADIENTS},
    {SINK_DIVISOR, IN_OPTIMIZER, ERROR, SINK_GRADIENTS, PATIENTLY, ROUTINE},
    {SINK_LOSS_SCALER, IS_GRADIENT, ERROR, SINK_GRADIENTS, AT_ONCE, IN_GRADIENTS},

    /* One number may be a term of the loss, or a figure for the log, which training does without.
     */
    {SINK_HOST, IS_LOSS, ERROR, SINK_LOSS, PATIENTLY, HEARS(SCALED_LOSS) | HEARS(LEFT_OUT)},
    {SINK_HOST, PASSED_MODEL | IS_NAN | IS_ONE_NUMBER, ERROR, SINK_HOST, PATIENTLY,
     MEANT | HEARS(LEFT_OUT)},
    {SINK_HOST, PASSED_MODEL | IS_NAN, ERROR, SINK_HOST, AT_ONCE, MEANT},
    {SINK_DECISION, PASSED_MODEL, ERROR, SINK_DECISION, BRIEFLY, ROUTINE | HEARS(BOUND)},
    {SINK_INTEGERS, PASSED_MODEL | IS_NAN, ERROR, SINK_INTEGERS, BRIEFLY, ROUTINE},
    {SINK_TEST, IS_LOSS, ERROR, SINK_TEST, PATIENTLY, HANDLED | HEARS(LOSS_SCALING)},
    {SINK_TEST, PASSED_MODEL, ERROR, SINK_TEST, PATIENTLY, ROUTINE | HANDLED | HEARS(BOUND)},

    /* These wait, so that a value which goes on to do worse is an error and no warning besides. */
    {SINK_DIVISOR, IS_HALF, WARNING, SINK_DIVISOR, BRIEFLY, ROUTINE},
    {SINK_HOST, NONE, WARNING, SINK_HOST, BRIEFLY, ROUTINE | NOT_MADE_HERE},
    {SINK_DECISION, IS_NAN, WARNING, SINK_DECISION, BRIEFLY, ROUTINE | NOT_MADE_HERE},

    {SINK_DECISION, NONE, NOTE, SINK_DECISION, PATIENTLY, NONE},
    {SINK_TEST, NONE, NOTE, SINK_TEST, PATIENTLY, NONE},
    {SINK_OUTPUT, NONE, NOTE, SINK_OUTPUT, PATIENTLY, NONE},
};

static unsigned conditions_of(const struct origin *origin, const struct harm *harm)
{
    unsigned traits = path_traits(harm->path);
    enum cause cause = origin->producer.cause;
    unsigned conditions = harm->as == BAD_NAN ? IS_NAN : NONE;
    conditions |= harm->op.scope.phase == PHASE_OPTIMIZER ? IN_OPTIMIZER : NONE;
    conditions |= harm->is_computed && cause == CAUSE_COMPUTED ? IS_COMPUTED : NONE;
    conditions |= cause == CAUSE_REDUCED ? IS_REDUCED : NONE;
    conditions |= cause == CAUSE_UPLOADED ? IS_UPLOADED : NONE;
    conditions |= harm->is_one_number ? IS_ONE_NUMBER : NONE;
    conditions |= origin->dtype == DTYPE_F16 ? IS_HALF : NONE;
    conditions |= traits & TRAIT_LOSS && harm->is_one_number ? IS_LOSS : NONE;
    conditions |= traits & TRAIT_GRADIENT ? IS_GRADIENT : NONE;
    conditions |= traits & TRAIT_MODEL ? PASSED_MODEL : NONE;
    return conditions;
}

const struct rule *rule_for(const struct origin *origin, const struct harm *harm,
                            enum job_kind job_kind)
{
    unsigned conditions = conditions_of(origin, harm);
    conditions |= job_kind == JOB_PLAIN_CUDA ? IN_PLAIN_CUDA : NONE;
    for (const struct rule *rule = RULES; rule < RULES + COUNT_OF(RULES); rule++) {
        if (rule->sink == harm->sink && (rule->conditions & ~conditions) == 0) {
            return rule;
        }
    }
    return NULL;
}

/* A job that tests its batch and stops has named the culprit. One that only holds it has not. */
unsigned excuses_at_failure(const struct harm *harm)
{
    unsigned excuses = ROUTINE | HANDLED | (harm->sink == SINK_OUTPUT ? NOT_MADE_HERE : NONE);
    return excuses | (harm->sink == SINK_TEST ? NONE : HEARS(BOUND));
}

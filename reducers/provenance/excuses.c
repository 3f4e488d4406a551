#include "reducers/provenance/excuses.h"

#include "reducers/sampling/watch.h"

static bool has_loss_scaler;
static bool has_half_gradients; /* so there may be a scaler that the guard does not know */

void excuses_note_loss_scaler(void)
{
    has_loss_scaler = true;
}

void excuses_note_half_gradient(void)
{
    has_half_gradients = true;
}

static bool has_passed(const struct harm *harm, enum trait trait)
{
    return path_traits(harm->path) & trait;
}

static bool is_garbage(const struct origin *origin, const struct harm *harm)
{
    (void)harm;
    return origin->producer.cause == CAUSE_UNWRITTEN;
}

static bool is_mask(const struct origin *origin, const struct harm *harm)
{
    return !origin_is_accident(origin) && !is_garbage(origin, harm);
}

/* Among many numbers it is the logarithm of a probability of zero, and acts as a mask. */
static bool is_negative_inf(const struct origin *origin, const struct harm *harm)
{
    bool has_stopped_job =
        harm->precedes_failure && harm->sink == SINK_TEST && !origin->is_exact_inf;
    return !has_stopped_job && origin_is_negative_inf(origin) && harm->as == BAD_INF &&
           !harm->has_positive_inf && harm->has_finite;
}

/* Costs, distances and limits use inf to lose every comparison. */
static bool is_bound(const struct origin *origin, const struct harm *harm)
{
    bool is_exact = origin->is_exact_inf || origin->producer.cause == CAUSE_UPLOADED;
    return is_exact && harm->as == BAD_INF && harm->has_finite;
}

/* Logits start as the logarithm of a prior. If a zero in that matters, the loss shows it. */
static bool is_initial(const struct origin *origin, const struct harm *harm)
{
    const struct op_label *born = &origin->producer.label;
    return born->scope.phase == PHASE_NONE && born->step <= 1 && origin_is_negative_inf(origin) &&
           origin_is_overflow(origin) && harm->as == BAD_INF;
}

/* Missing labels and bounds are put there and read back. A NaN is no bound to send. */
static bool is_own_data(const struct origin *origin, const struct harm *harm)
{
    enum cause cause = origin->producer.cause;
    bool spoils_result = cause == CAUSE_UPLOADED && harm->as == BAD_NAN &&
                         harm->sink == SINK_HOST && path_traits(harm->path) == TRAIT_RESULT;
    return (cause == CAUSE_UPLOADED || cause == CAUSE_FILLED) && !has_passed(harm, TRAIT_MODEL) &&
           !spoils_result && (harm->sink != SINK_COLLECTIVE || harm->as == BAD_INF);
}

static bool is_other_ranks(const struct origin *origin, const struct harm *harm)
{
    (void)harm;
    return origin->producer.cause == CAUSE_RECEIVED;
}

/*
 * Flat buffers of weights and gradients carry garbage as padding, which travels through other ranks
 * and unknown kernels. A real weight that went bad in those ways shows in the next loss.
 */
static bool may_be_padding(const struct origin *origin, const struct harm *harm)
{
    bool is_result = harm->sink == SINK_HOST && !has_passed(harm, TRAIT_GRADIENT);
    switch (origin->producer.cause) {
    case CAUSE_UNWRITTEN:
    case CAUSE_FILLED:
    case CAUSE_RECEIVED:
        return true;
    case CAUSE_REDUCED:
        return !is_result || origin->element_count > 1;
    case CAUSE_UNSCANNED:
        return !origin->has_left_block && (!is_result || watch_is_on());
    default:
        return origin->has_crossed_gap;
    }
}

static bool is_loss_scaling(const struct origin *origin, const struct harm *harm)
{
    enum cause cause = origin->producer.cause;
    bool is_foreign = cause == CAUSE_RECEIVED || cause == CAUSE_REDUCED;
    bool may_be_scaled = has_passed(harm, TRAIT_GRADIENT) || origin->is_scaled_number ||
                         (is_foreign && !has_passed(harm, TRAIT_MODEL));
    /* No scaler stops the job over one overflow. A job that read the norm may have a bug of its
     * own. */
    bool has_stopped_job =
        harm->precedes_failure && !harm->has_met_scaler &&
        (harm->sink == SINK_TEST || (harm->sink == SINK_HOST && !has_loss_scaler));
    if (!may_be_scaled || has_stopped_job) {
        return false;
    }
    if (has_loss_scaler) {
        return true;
    }
    bool is_half_overflow = origin_is_overflow(origin) && origin->dtype == DTYPE_F16;
    return origin->is_scaled_number ||
           (has_half_gradients && (is_half_overflow || cause != CAUSE_COMPUTED));
}

/* Under a loss scaler these reach the loss in healthy training. The weights will tell. */
static bool is_scaled_loss(const struct origin *origin, const struct harm *harm)
{
    if (origin->is_scaled_number && harm->as == BAD_INF) {
        return true;
    }
    /* Watch mode has not seen whether it was one of these. The alert that follows will. */
    bool may_be_scaled = (origin->dtype == DTYPE_F16 && harm->as == BAD_INF) ||
                         origin->producer.follows_fp16_gradients;
    bool is_guess = origin->producer.cause == CAUSE_UNSCANNED || origin->has_crossed_gap;
    if (watch_is_on() && is_guess && may_be_scaled) {
        watch_note_harm();
        return true;
    }
    /* A gradient penalty puts scaled gradients into their own step's loss, once. */
    const struct op_label *born = &origin->producer.label;
    return born->scope.phase == PHASE_BACKWARD && born->step == harm->op.step &&
           origin_is_overflow(origin) && origin->dtype == DTYPE_F16 &&
           origin->excuse != EXCUSE_SCALED_LOSS;
}

static bool is_replaced(const struct origin *origin, const struct harm *harm)
{
    (void)origin;
    if (harm->sink == SINK_OUTPUT) {
        return harm->replacement != NOT_REPLACED;
    }
    return harm->replacement >= (harm->precedes_failure ? REPLACED_IN_FULL : SUMMED_UP);
}

static bool is_left_out(const struct origin *origin, const struct harm *harm)
{
    (void)origin;
    return harm->is_left_out;
}

static bool (*const APPLIES[EXCUSE_COUNT])(const struct origin *, const struct harm *) = {
    [EXCUSE_GARBAGE] = is_garbage,
    [EXCUSE_BOUND] = is_bound,
    [EXCUSE_MASK] = is_mask,
    [EXCUSE_REPLACED] = is_replaced,
    [EXCUSE_NEGATIVE_INF] = is_negative_inf,
    [EXCUSE_INITIAL_WEIGHTS] = is_initial,
    [EXCUSE_OWN_DATA] = is_own_data,
    [EXCUSE_OTHER_RANK] = is_other_ranks,
    [EXCUSE_LOSS_SCALING] = is_loss_scaling,
    [EXCUSE_SCALED_LOSS] = is_scaled_loss,
    [EXCUSE_PADDING] = may_be_padding,
    [EXCUSE_LEFT_OUT] = is_left_out,
};

bool origin_is_excused(struct origin *origin, const struct harm *harm, unsigned heard)
{
    for (enum excuse excuse = EXCUSE_GARBAGE; excuse < EXCUSE_COUNT; excuse++) {
        if (heard & 1U << excuse && APPLIES[excuse](origin, harm)) {
            origin->excuse = origin->excuse == EXCUSE_SCALED_LOSS ? origin->excuse : excuse;
            return true;
        }
    }
    return false;
}

enum excuse excuse_of(const struct origin *origin)
{
    if (origin->excuse != EXCUSE_NONE) {
        return origin->excuse;
    }
    if (!origin_is_accident(origin)) {
        return EXCUSE_MASK;
    }
    bool is_scaled =
        origin->is_scaled_number || scope_makes_gradients(&origin->producer.label.scope);
    if (is_scaled && (has_loss_scaler || origin->dtype == DTYPE_F16)) {
        return EXCUSE_LOSS_SCALING;
    }
    return origin->was_replaced ? EXCUSE_REPLACED : EXCUSE_UNUSED;
}

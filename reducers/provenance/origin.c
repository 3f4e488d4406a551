#include "reducers/provenance/origin.h"

#include "common/base/heap.h"
#include "reducers/findings/ledger.h"
#include "reducers/provenance/verdicts.h"
#include "reducers/sampling/watch.h"

struct origin *origin_create(struct version *version, enum badness badness)
{
    INVARIANT(version->has_result && version->result.first_bad != SCAN_NO_INDEX);
    static uint64_t serial;
    struct origin *origin = HEAP_NEW(struct origin);
    origin->references = 1;
    origin->serial = ++serial;
    origin->producer = version->producer;
    origin->node = version->node;
    origin->badness = badness;
    origin->dtype = version->dtype;
    origin->element_count = version_element_count(version);
    origin->result = version->result;
    origin->shape = version->shape;
    origin->buffer_site = version->buffer_site;
    origin->race = version->race;
    origin->frames = recent_ops_ending_with(version);
    origin->is_familiar =
        !watch_note_sign(badness == BAD_NAN ? SIGN_NAN : SIGN_INF, &version->producer.label);
    return origin;
}

struct origin *origin_hold(struct origin *origin)
{
    if (origin != NULL) {
        origin->references++;
    }
    return origin;
}

void origin_release(struct origin *origin)
{
    INVARIANT(origin == NULL || origin->references > 0);
    if (origin == NULL || --origin->references > 0) {
        return;
    }
    origin_fades(origin);
    frames_free(origin->frames);
    heap_free(origin);
}

uint64_t origin_key(const struct origin *origin)
{
    const struct op_label *born = &origin->producer.label;
    uint64_t place = hash_mix(hash_mix(0, born->site->digest), born->scope.phase);
    return hash_string(hash_mix(place, origin->producer.cause), born->name);
}

bool origin_is_overflow(const struct origin *origin)
{
    return origin->producer.cause == CAUSE_COMPUTED && origin->badness == BAD_INF;
}

const char *origin_kind(const struct origin *origin)
{
    static const char *const KINDS[] = {
        [CAUSE_UNWRITTEN] = "unwritten",  [CAUSE_FILLED] = "filled",
        [CAUSE_RECEIVED] = "received",    [CAUSE_REDUCED] = "received",
        [CAUSE_UPLOADED] = "uploaded",    [CAUSE_RACED] = "raced",
        [CAUSE_UNSCANNED] = "first-seen", [CAUSE_CORRUPTED] = "corrupted",
        [CAUSE_COMPUTED] = "nan",
    };
    return origin_is_overflow(origin) ? "overflow" : KINDS[origin->producer.cause];
}

bool origin_is_negative_inf(const struct origin *origin)
{
    return origin->badness == BAD_INF &&
           origin->result.inf_count == origin->result.negative_inf_count;
}

/* A mask of some type's minimum turns into -inf when it is added to, or cast to fp16. */
static bool is_overflowed_mask(const struct origin *origin)
{
    double input = origin->input_abs_max;
    return origin_is_overflow(origin) && !origin->is_probability &&
           (input == float_limit(DTYPE_F16) || input == float_limit(DTYPE_BF16) ||
            input == float_limit(DTYPE_F32));
}

/* Masks are made of -inf; data from the host that holds +inf is more likely a bad batch. */
bool origin_is_deliberate(const struct origin *origin)
{
    enum cause cause = origin->producer.cause;
    if (origin_is_negative_inf(origin) && (cause == CAUSE_UPLOADED || is_overflowed_mask(origin))) {
        return true;
    }
    return origin->badness == BAD_INF && cause == CAUSE_FILLED;
}

/* Watch mode seldom sees a mask being made. A gradient is none. */
static bool may_be_unsampled_mask(const struct origin *origin)
{
    return watch_is_on() && origin->producer.cause == CAUSE_UNSCANNED &&
           origin_is_negative_inf(origin) && !scope_makes_gradients(&origin->producer.label.scope);
}

bool origin_is_accident(const struct origin *origin)
{
    return origin->producer.cause != CAUSE_UNWRITTEN && !origin_is_deliberate(origin) &&
           !may_be_unsampled_mask(origin);
}

/* A sampled mask, or a clamped overflow, would be blamed for whatever went wrong after it. */
bool origin_crosses_gap(struct origin *origin)
{
    enum cause cause = origin->producer.cause;
    if (!watch_is_on() || origin->is_error || cause == CAUSE_RECEIVED || cause == CAUSE_REDUCED) {
        return true;
    }
    if (origin->is_familiar || !origin_is_accident(origin)) {
        return false;
    }
    origin->has_crossed_gap = true;
    return true;
}

/* Asked late and once: rules are slow to match, and a module's first op gets its path late. */
bool origin_is_silenced(struct origin *origin)
{
    if (!origin->knows_if_silenced) {
        origin->knows_if_silenced = true;
        origin->is_silenced =
            finding_would_be_silenced(origin_kind(origin), &origin->producer.label);
    }
    return origin->is_silenced;
}

/* By how much of what follows an origin is likely to explain. */
enum standing {
    STANDING_ROUTINE,
    STANDING_SILENCED,
    STANDING_ACCIDENT,
    STANDING_ERROR
};

static enum standing standing_of(struct origin *origin)
{
    if (!origin->is_error && !origin_is_accident(origin)) {
        return STANDING_ROUTINE;
    }
    if (origin_is_silenced(origin)) {
        return STANDING_SILENCED;
    }
    return origin->is_error ? STANDING_ERROR : STANDING_ACCIDENT;
}

struct origin *origin_to_blame(struct origin *a, struct origin *b)
{
    if (a == NULL || b == NULL || a == b) {
        return a != NULL ? a : b;
    }
    if (standing_of(a) != standing_of(b)) {
        return standing_of(a) > standing_of(b) ? a : b;
    }
    return a->serial < b->serial ? a : b;
}

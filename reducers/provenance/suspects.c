#include "reducers/provenance/suspects.h"

#include "common/system/system.h"

enum {
    SUSPECT_LIMIT = 64
};

static struct suspect suspects[SUSPECT_LIMIT];
static size_t count;

struct suspect *suspect_at(size_t position)
{
    return position < count ? &suspects[position] : NULL;
}

static struct suspect *suspect_for(const struct origin *origin)
{
    for (size_t i = count; i-- > 0;) {
        if (suspects[i].origin == origin) {
            return &suspects[i];
        }
    }
    return NULL;
}

void suspect_remove(struct suspect *suspect)
{
    struct suspect removed = *suspect;
    memmove(suspect, suspect + 1, (size_t)(&suspects[--count] - suspect) * sizeof(*suspect));
    path_release(removed.harm.path);
    origin_release(removed.origin);
}

/* The last of the least grave goes, so that the first live to see their deadlines. */
static bool make_room_for(const struct rule *rule)
{
    if (count < SUSPECT_LIMIT) {
        return true;
    }
    struct suspect *least = suspects;
    for (struct suspect *each = suspects; each < suspects + count; each++) {
        least = each->rule >= least->rule ? each : least;
    }
    if (rule <= least->rule) {
        suspect_remove(least);
    }
    return count < SUSPECT_LIMIT;
}

static struct suspect *insert(struct origin *origin)
{
    size_t position = count++;
    for (; position > 0 && suspects[position - 1].origin->serial > origin->serial; position--) {
        suspects[position] = suspects[position - 1];
    }
    suspects[position] = (struct suspect){.origin = origin_hold(origin)};
    return &suspects[position];
}

void suspects_add(struct origin *origin, const struct rule *rule, const struct harm *harm)
{
    struct suspect *suspect = suspect_for(origin);
    if (suspect == NULL && !make_room_for(rule)) {
        return;
    }
    suspect = suspect != NULL ? suspect : insert(origin);
    suspect->last_index = max_u64(suspect->last_index, harm->index);
    bool is_news = suspect->rule == NULL || rule < suspect->rule ||
                   (suspect->harm.replacement == REPLACED_IN_FULL &&
                    harm->replacement == NOT_REPLACED && rule->severity != SEVERITY_NOTE);
    if (is_news) {
        suspect->deadline = milliseconds_on(CLOCK_MONOTONIC) + rule->patience;
    }
    if (is_news || (rule == suspect->rule && harm->sink == SINK_OUTPUT)) {
        path_hold(harm->path);
        path_release(suspect->harm.path);
        suspect->rule = rule;
        suspect->harm = *harm;
    }
}

void suspects_note_replacement(struct origin *origin, enum replacement replacement)
{
    struct suspect *suspect = suspect_for(origin);
    origin->was_replaced = true;
    if (suspect != NULL && replacement > suspect->harm.replacement) {
        suspect->harm.replacement = replacement;
    }
}

void suspects_note_scaler_step(void)
{
    for (struct suspect *each = suspects; each < suspects + count; each++) {
        each->harm.has_met_scaler = true;
    }
}

/*
 * A job that skips a batch never runs that batch's backward pass. One that only leaves a term out
 * of its loss does. Where ops were not scanned, what it tested may have been replaced too.
 */
void suspects_follow(const struct pending_op *pending)
{
    uint32_t forward_index = pending->label.scope.forward_index;
    for (struct suspect *each = suspects; each < suspects + count; each++) {
        struct harm *harm = &each->harm;
        bool is_gradient = path_traits(harm->path) & TRAIT_GRADIENT;
        bool goes_on = forward_index != 0 && !is_gradient && pending->index > harm->index &&
                       (int32_t)((uint32_t)harm->index - forward_index) > 0;
        harm->is_left_out |= goes_on || (harm->sink == SINK_TEST && pending->is_unsampled);
    }
}

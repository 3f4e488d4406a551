#include "reducers/order/pairs.h"

#include "common/containers/table.h"
#include "reducers/order/queries.h"

static bool distrusts_queries;
static struct table collective_sites;

void pairs_distrust_queries(void)
{
    distrusts_queries = true;
}

void pairs_note_collective(const struct site *site)
{
    table_put(&collective_sites, (uintptr_t)site, (void *)site);
}

bool is_site_of_collective(const struct site *site)
{
    return table_get(&collective_sites, (uintptr_t)site) != NULL;
}

bool pair_outlives_tensor(const struct pair *pair)
{
    uint64_t first = pair->earlier->block_serial;
    uint64_t second = pair->later->block_serial;
    return pair->earlier->act == ACT_ACCESS && first != 0 &&
           (pair->later->act == ACT_FREE || (second != 0 && second != first));
}

/* Where there are no collectives, the thread that asks is no watchdog, and may keep any tensor. */
static bool was_kept_by_watchdog(const struct pair *pair)
{
    const struct race_side *use = pair->earlier;
    return (use->keeper == KEPT_BY_COLLECTIVE || collective_sites.count == 0) &&
           asker_had_seen(ASKER_WATCHDOG, pair->earlier_moment, use->answers_before_free);
}

/* A query protects a tensor only if its asker keeps the tensor until the answer comes. */
static enum pair_verdict verdict_on_reuse(const struct pair *pair)
{
    const struct race_side *use = pair->earlier;
    if (use->keeper == KEPT_BY_ALLOCATOR || pair->ordering > ORDERED_BY_LUCK) {
        return PAIR_IS_FINE;
    }
    if (use->freed_at == NULL || was_kept_by_watchdog(pair) ||
        asker_had_seen(ASKER_ALLOCATOR, pair->earlier_moment, queries_answered())) {
        return PAIR_IS_COUNTED;
    }
    if (pair->ordering < ORDERED_BY_LUCK) {
        return PAIR_RACES;
    }
    if (use->is_on_own_stream) {
        return PAIR_IS_COUNTED;
    }
    if (asker_had_seen(ASKER_JOB, pair->earlier_moment, use->answers_before_free) ||
        asker_had_seen(ASKER_POLLING_JOB, pair->earlier_moment, queries_answered())) {
        return distrusts_queries ? PAIR_IS_DISTRUSTED : PAIR_IS_NOTED;
    }
    return distrusts_queries ? PAIR_RACES : PAIR_MAY_RACE;
}

enum pair_verdict pair_verdict_of(const struct pair *pair)
{
    const struct race_side *earlier = pair->earlier;
    const struct race_side *later = pair->later;
    if (pair->ordering == UNORDERED) {
        return PAIR_RACES;
    }
    if (pair_outlives_tensor(pair)) {
        return verdict_on_reuse(pair);
    }
    bool is_one_buffer =
        later->buffer_serial != 0 && later->buffer_serial == earlier->buffer_serial;
    if (pair->ordering == ORDERED_BY_LUCK && distrusts_queries && is_one_buffer) {
        return PAIR_IS_DISTRUSTED;
    }
    if (later->act == ACT_ACCESS && later->block_serial != 0 && is_one_buffer) {
        return pair->ordering < ORDERED_BY_LUCK ? PAIR_RACES : PAIR_IS_NOTED;
    }
    /* Polling is how the pinned allocator and most C programs order things on purpose. */
    bool is_unjudged =
        pair->ordering == ORDERED_BY_LUCK || (pair->ordering < ORDERED_BY_LUCK && is_one_buffer);
    return is_unjudged ? PAIR_IS_COUNTED : PAIR_IS_FINE;
}

#include "reducers/order/race.h"

#include "common/base/heap.h"
#include "common/containers/table.h"
#include "common/results/finding.h"
#include "reducers/findings/finding_access.h"
#include "reducers/memory/memory.h"
#include "reducers/order/faults.h"
#include "reducers/order/flags.h"
#include "reducers/order/round_trips.h"

enum {
    /* Far more than are ever shown. */
    REMEMBERED_RACES = 10000
};

static struct table races;

static const char *const KINDS[] = {
    [RACE_READ_BEFORE_COPY] = "read-before-copy",
    [RACE_READ_BEFORE_WRITE] = "read-before-write",
    [RACE_WRITE_DURING_READ] = "write-during-read",
    [RACE_WRITE_DURING_WRITE] = "write-during-write",
    [RACE_BLOCK_REUSE] = "block-reuse",
    [RACE_ORDERED_BY_QUERY] = "ordered-by-query",
    [RACE_USE_BEFORE_ALLOCATION] = "use-before-allocation",
    [RACE_FREE_DURING_USE] = "free-during-use",
    [RACE_USE_AFTER_FREE] = "use-after-free",
};

static enum race_kind kind_of(const struct pair *pair, enum pair_verdict verdict)
{
    const struct race_side *earlier = pair->earlier;
    const struct race_side *later = pair->later;
    if (verdict < PAIR_MAY_RACE) {
        return RACE_ORDERED_BY_QUERY;
    }
    if (earlier->act != ACT_ACCESS) {
        return earlier->act == ACT_FREE ? RACE_USE_AFTER_FREE : RACE_USE_BEFORE_ALLOCATION;
    }
    if (later->act == ACT_FREE) {
        return RACE_FREE_DURING_USE;
    }
    if (pair_outlives_tensor(pair)) {
        return RACE_BLOCK_REUSE;
    }
    if (!(earlier->access.direction & WRITES)) {
        return RACE_WRITE_DURING_READ;
    }
    if (!(later->access.direction & READS)) {
        return RACE_WRITE_DURING_WRITE;
    }
    return earlier->is_copy ? RACE_READ_BEFORE_COPY : RACE_READ_BEFORE_WRITE;
}

static uint64_t hash_side(uint64_t hash, const struct race_side *side)
{
    hash = hash_mix(hash, finding_scope_key(&side->label.scope));
    return hash_mix(hash_string(hash, side->label.name), side->label.site->digest);
}

static uint64_t places_of(const struct race_side *earlier, const struct race_side *later)
{
    uint64_t life =
        hash_mix(hash_mix(0, (uintptr_t)earlier->allocated_at), (uintptr_t)earlier->freed_at);
    return finding_places_with(finding_places_with(life, &earlier->label), &later->label);
}

static void add_side(struct finding *finding, const struct race_side *side)
{
    static const char *const ROLES[] = {
        [READS] = "read", [WRITES] = "written", [UPDATES] = "updated"};
    static const char *const ACTS[] = {[ACT_ALLOCATE] = "allocated", [ACT_FREE] = "freed"};
    const char *role = side->act == ACT_ACCESS ? ROLES[side->access.direction] : ACTS[side->act];
    finding_add_op(finding, role, &side->label);
}

/* These follow the pair, which keeps the first two places in every order finding. */
static void add_life_event(struct finding *finding, const char *role, const struct site *site)
{
    if (site != NULL) {
        finding->accesses[finding->access_count++] =
            (struct finding_access){.role = role, .op = "the first tensor", .site = site};
    }
}

static void add_evidence(struct finding *finding, const struct pair *pair)
{
    const struct race_side *earlier = pair->earlier;
    const struct race_side *later = pair->later;
    const struct stream *later_stream = pair->later_stream;
    struct race_evidence *race = &finding->evidence.race;
    race->shared =
        range_intersection(view_range(&earlier->access.view), view_range(&later->access.view));
    race->outlives_tensor = pair_outlives_tensor(pair);
    race->is_on_own_stream = earlier->is_on_own_stream;
    const struct buffer *buffer = memory_buffer_at(race->shared.start);
    if (buffer != NULL) {
        finding_set_buffer(finding, buffer);
    }
    add_side(finding, earlier);
    add_side(finding, later);
    if (later_stream == NULL) {
        finding->accesses[1].actor = ACTOR_HOST;
    } else {
        race->has_waited = later_stream->has_waited;
        race->last_waited_for = later_stream->last_waited_for;
    }
    if (race->outlives_tensor && later->act == ACT_ACCESS) {
        add_life_event(finding, "allocated", earlier->allocated_at);
        add_life_event(finding, "freed", earlier->freed_at);
    }
}

static bool surely_meets(const struct access *access, const struct access *other)
{
    return access_is_whole(access) ||
           (certainty_is_proof(access->certainty) && view_covers(&other->view, &access->view));
}

static enum race_guess guess_in(const struct pair *pair, enum pair_verdict verdict)
{
    const struct access *earlier = &pair->earlier->access;
    const struct access *later = &pair->later->access;
    if (!surely_meets(earlier, later) || !(pair->surely_overlaps || surely_meets(later, earlier))) {
        return access_is_inferred(earlier) || access_is_inferred(later) ? GUESS_FOOTPRINT
                                                                        : GUESS_WORKSPACE;
    }
    if (verdict != PAIR_RACES || pair->earlier->act == ACT_FREE) {
        return verdict == PAIR_MAY_RACE ? GUESS_QUERY : GUESS_NONE;
    }
    if (host_may_have_seen_flag(pair->earlier_moment)) {
        return GUESS_HOST_FLAG;
    }
    if (pair->later_stream == NULL) {
        return GUESS_NONE;
    }
    if (kernel_may_have_seen_flag(pair->earlier_moment, pair->later_stream)) {
        return GUESS_KERNEL_FLAG;
    }
    return round_trip_may_order(pair->earlier_moment, pair->later_stream) ? GUESS_ROUND_TRIP
                                                                          : GUESS_NONE;
}

static uint64_t fault_of(const struct pair *pair, uint64_t key)
{
    const struct race_side *earlier = pair->earlier;
    bool lacks_record = pair_outlives_tensor(pair) && !earlier->is_on_own_stream;
    return fault_behind(&(struct symptom){
        .key = key,
        .earlier = pair->earlier_moment,
        .earlier_site = earlier->label.site,
        .follows_collective = is_site_of_collective(earlier->label.site),
        .later_site = pair->later->label.site,
        .later_stream = pair->later_stream,
        .unrecorded = lacks_record ? earlier->allocated_at : NULL,
    });
}

const struct race *race_report(const struct pair *pair, enum pair_verdict verdict)
{
    const struct race_side *earlier = pair->earlier;
    const struct race_side *later = pair->later;
    enum race_kind kind = kind_of(pair, verdict);
    enum race_guess guess = guess_in(pair, verdict);
    bool is_guess = guess != GUESS_NONE;
    uint64_t key = hash_side(hash_side(hash_string(is_guess, KINDS[kind]), earlier), later);
    uint64_t fault = 0;
    if (kind == RACE_USE_AFTER_FREE) {
        fault = hash_side(0, earlier); /* no wait cures it, but one later free cures all uses */
    } else if (verdict != PAIR_IS_NOTED) {
        fault = fault_of(pair, key);
        key = finding_key_in_fault(key, fault);
    }
    struct finding *finding = finding_open_at(key, places_of(earlier, later));
    if (finding == NULL) {
        return table_get(&races, key);
    }
    finding->check = "order";
    finding->kind = KINDS[kind];
    finding->step = later->label.step;
    finding->fault = fault;
    finding->severity = is_guess ? SEVERITY_WARNING : SEVERITY_ERROR;
    if (verdict == PAIR_IS_NOTED) {
        finding->severity = SEVERITY_NOTE;
    }
    finding->evidence = (struct evidence){TOPIC_RACE, is_guess, .race = {kind, guess}};
    add_evidence(finding, pair);
    finding_publish(finding);

    struct race *race = table_get(&races, key);
    if (race == NULL && races.count < REMEMBERED_RACES) {
        race = HEAP_NEW(struct race);
        *race = (struct race){KINDS[kind], !is_guess, earlier->label, later->label, fault};
        table_put(&races, key, race);
    }
    return race;
}

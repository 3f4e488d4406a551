#include "reducers/provenance/suspects.h"

#include "common/system/system.h"

enum {
    SUSPECT_LIMIT = 64
};

static struct suspect suspects[SUSPECT_LIMIT];
static size_t count;
static uint64_t batch_start; /* the index of the last op of the last backward pass */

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
static void make_room(void)
{
    struct suspect *least = suspects;
    for (struct suspect *each = suspects; each < suspects + count; each++) {
        least = each->rule >= least->rule ? each : least;
    }
    suspect_remove(least);
}

static struct suspect *insert(struct origin *origin)
{
    if (count == SUSPECT_LIMIT) {
        make_room();
    }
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
    suspect = suspect != NULL ? suspect : insert(origin);
    suspect->last_index = max_u64(suspect->last_index, harm->index);
    bool is_news = suspect->rule == NULL || rule < suspect->rule ||
                   (suspect->harm.is_replaced && rule->severity != SEVERITY_NOTE);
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

void suspects_note_replacement(struct origin *origin)
{
    struct suspect *suspect = suspect_for(origin);
    origin->was_replaced = true;
    if (suspect != NULL) {
        suspect->harm.is_replaced = true;
    }
}

/* The index of the oldest activation of the current batch that a backward op reads. */
static uint64_t oldest_activation_in(const struct pending_op *pending)
{
    uint64_t oldest = UINT64_MAX;
    for (size_t i = 0; i < pending->input_count; i++) {
        const struct version *input = pending->inputs[i].version;
        if (input->producer.label.scope.phase == PHASE_FORWARD && !input->is_weight &&
            input->producer.index > batch_start) {
            oldest = min_u64(oldest, input->producer.index);
        }
    }
    return oldest;
}

/*
 * A job that skips a batch never uses that batch's activations. One that only leaves a term out of
 * its loss does. Where ops were not scanned, it may have done either.
 */
void suspects_follow(const struct pending_op *pending)
{
    static uint64_t last_backward;
    enum phase phase = pending->label.scope.phase;
    last_backward = phase == PHASE_BACKWARD ? pending->index : last_backward;
    if (count == 0) {
        batch_start = phase == PHASE_FORWARD ? last_backward : batch_start;
        return;
    }
    uint64_t oldest = phase == PHASE_BACKWARD ? oldest_activation_in(pending) : UINT64_MAX;
    for (struct suspect *each = suspects; each < suspects + count; each++) {
        each->harm.is_left_out |=
            each->harm.sink == SINK_TEST && (oldest < each->harm.index || pending->is_unsampled);
    }
}

#include "reducers/order/faults.h"

#include <string.h>

enum {
    /* A fault that recurs after it has given way may be told again, but none is hidden. */
    REMEMBERED_CURES = 64
};

struct cure {
    struct symptom first;
    struct clock awaited; /* these two as of the last time that its line was in a race */
    struct moment wait;
};

static struct cure cures[REMEMBERED_CURES];
static size_t cure_count;

static void apply(struct cure *cure, const struct symptom *symptom)
{
    const struct stream *waiter = symptom->later_stream;
    clock_clear(&cure->awaited);
    clock_join(&cure->awaited, &stream_in_lane(symptom->earlier.lane)->clock);
    /* Every stream has passed tick 0, as all later work would follow a wait of the host's. */
    cure->wait = waiter != NULL ? clock_last(&waiter->clock, waiter->lane) : (struct moment){0};
}

static bool wait_prevents(const struct cure *cure, const struct symptom *symptom)
{
    const struct stream *stream = symptom->later_stream;
    enum ordering after_wait =
        stream != NULL ? stream_has_passed(stream, cure->wait) : host_has_passed(cure->wait);
    return after_wait == ORDERED && clock_has_passed(&cure->awaited, symptom->earlier);
}

static const char *innermost_line(const struct site *site)
{
    for (size_t i = 0; i < site->depth; i++) {
        if (site->frames[i].text != NULL && !frame_is_plumbing(site->frames[i].text)) {
            return site->frames[i].text;
        }
    }
    return NULL;
}

static bool share_a_line(const struct site *a, const struct site *b)
{
    const char *line = innermost_line(a);
    const char *other = innermost_line(b);
    return line != NULL && other != NULL && strcmp(line, other) == 0;
}

/* A collective's own wait goes behind its line, whoever the caller is. */
static bool is_at_place_of(const struct cure *cure, const struct symptom *symptom)
{
    const struct symptom *first = &cure->first;
    if (first->later_stream != symptom->later_stream ||
        first->earlier.lane != symptom->earlier.lane) {
        return false;
    }
    return first->later_site->digest == symptom->later_site->digest ||
           first->earlier_site->digest == symptom->earlier_site->digest ||
           (first->follows_collective && symptom->follows_collective &&
            share_a_line(first->earlier_site, symptom->earlier_site));
}

static bool prevents(const struct cure *cure, const struct symptom *symptom)
{
    const struct site *recorded = cure->first.unrecorded;
    if (recorded == NULL) {
        return wait_prevents(cure, symptom);
    }
    /* A record_stream does nothing for other tensors, or for other streams. */
    if (symptom->unrecorded == NULL || cure->first.earlier.lane != symptom->earlier.lane) {
        return false;
    }
    /* One line may be a helper's, which makes tensors for many callers. */
    return recorded->digest == symptom->unrecorded->digest ||
           (wait_prevents(cure, symptom) && share_a_line(recorded, symptom->unrecorded));
}

uint64_t fault_behind(const struct symptom *symptom)
{
    const struct cure *found = NULL;
    for (size_t i = 0; i < min_u64(cure_count, REMEMBERED_CURES); i++) {
        struct cure *cure = &cures[i];
        bool is_own = cure->first.key == symptom->key;
        if (is_own || is_at_place_of(cure, symptom)) {
            apply(cure, symptom);
        }
        if (is_own || (found == NULL && prevents(cure, symptom))) {
            found = cure;
        }
    }
    if (found != NULL) {
        return found->first.key;
    }
    struct cure *cure = &cures[cure_count++ % REMEMBERED_CURES];
    cure->first = *symptom;
    apply(cure, symptom);
    return symptom->key;
}

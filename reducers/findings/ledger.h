/*
 * The findings of this process, each once with a count.
 *
 * A suppression rule may look at more of a finding than its key does. So when there are rules,
 * sightings with one key get an entry for each variant that a rule could tell apart. The writer
 * shows the first variant that is not silenced, and counts the other such variants towards it.
 */
#ifndef GUARD_LEDGER_H
#define GUARD_LEDGER_H

#include "common/results/suppressions.h"

/* Entries are never freed, but the finding is once it has been written. */
struct entry {
    struct finding *finding;
    uint64_t key;
    _Atomic uint64_t count;
    _Atomic(struct entry *) next;

    /* The writer's own. */
    uint64_t *tally; /* where its sightings are added up; NULL past the limit on findings */
    uint64_t tallied_count;
    bool is_heard_error;
};

/* To be called before the first finding. The rules may be NULL. */
void ledger_begin(struct suppression *rules);

/*
 * Counts a sighting, and returns a blank finding to fill in and publish, or NULL for what is known
 * to be a repeat. Publishing takes the finding and its frames over, and may free them at once.
 * Both functions are called with the engine's lock held, and do no I/O.
 */
struct finding *finding_open(uint64_t key);
void finding_publish(struct finding *finding);

/*
 * The same for what may recur at every op. Sightings with equal keys and `places` must not differ
 * in anything that a rule can match, so that a repeat is known even when there are rules.
 */
struct finding *finding_open_at(uint64_t key, uint64_t places);

/* Adds an op to such places. */
static inline uint64_t finding_places_with(uint64_t places, const struct op_label *op)
{
    const struct module *module = op->scope.module;
    places = hash_mix(hash_mix(places, (uintptr_t)op->name), (uintptr_t)op->site);
    places = hash_mix(hash_mix(places, (uintptr_t)module), module != NULL && module->path != NULL);
    return hash_mix(hash_mix(places, (uintptr_t)op->scope.replay_site),
                    op->scope.region.is_ignored);
}

/* Whether a rule or a region would silence a bad value of this kind for the op that made it. */
bool finding_would_be_silenced(const char *kind, const struct op_label *origin);

/* The same for a finding that has its check, its kind and its accesses. */
bool finding_is_silenced(struct finding finding);

/* To be mixed into a key, so that ops which the user has silenced do not hide others like them. */
uint64_t finding_scope_key(const struct scope *scope);

/*
 * A finding stays unwritten until it is on disk, so that no thread returns to the job, which may
 * exit at once, while another is still writing. None of these needs the engine's lock; all but
 * the first are for one writer at a time.
 */
bool ledger_has_unwritten(void);
struct entry *ledger_oldest_unwritten(void);
void ledger_mark_written(void);

/* The rest follow it in order, the written ones first. */
struct entry *ledger_first(void);

#endif

/*
 * The findings of this process, each once with a count. It implements common/results/finding.h.
 *
 * A suppression rule may look at more of a finding than its key does. So when there are rules,
 * sightings with one key get an entry for each variant that a rule could tell apart. The writer
 * shows the first variant that is not silenced, and counts the other such variants towards it.
 */
#ifndef GUARD_LEDGER_H
#define GUARD_LEDGER_H

#include "common/results/finding.h"

/* Entries are never freed, but the finding is once it has been written. */
struct entry {
    struct finding *finding;
    uint64_t key;
    _Atomic uint64_t count;
    _Atomic(struct entry *) next;

    /* The writer's own. */
    uint64_t *tally; /* where its sightings are added up; NULL past the limit on findings */
    uint64_t tallied_count;
};

/* To be called before the first finding. */
void ledger_keep_variants_apart(void);

/*
 * A finding stays unwritten until it is on disk, so that no thread returns to the job, which may
 * exit at once, while another is still writing. None of these needs the reducers' lock; all but
 * the first are for one writer at a time.
 */
bool ledger_has_unwritten(void);
struct entry *ledger_oldest_unwritten(void);
void ledger_mark_written(void);

/* The rest follow it in order, the written ones first. */
struct entry *ledger_first(void);

#endif

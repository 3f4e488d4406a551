/*
 * Sums up the scans step by step, in flat memory. Early steps and those around trouble get a record
 * each; the others share spans, which grow with the job.
 */
#ifndef GUARD_STEP_TALLY_H
#define GUARD_STEP_TALLY_H

#include "common/results/step_record.h"
#include "reducers/values/pending_ops.h"

/* These are called with the engine's lock held. The op's outputs must have been judged. */
void step_tally_note(const struct pending_op *pending);
void step_tally_note_skip(uint32_t step);
void step_tally_note_course(uint32_t step, const struct course *course, bool is_spike);

struct step_records {
    struct step_record *items;
    size_t count;
    size_t capacity;
};

enum step_news {
    STEP_NEWS_NONE,
    STEP_NEWS_ROUTINE,
    STEP_NEWS_ERROR /* one has begun to spread */
};

/* What has happened since the last take. It takes no lock. */
enum step_news step_tally_news(void);

/*
 * Hands over the records that are complete, and copies those that may still grow. At the end all
 * count as complete. It needs no lock of the caller's, who frees the items.
 */
void step_tally_take(bool is_end, struct step_records *complete, struct step_records *open);

#endif

/* Who has seen which work finish by asking after it, and when. */
#ifndef GUARD_QUERIES_H
#define GUARD_QUERIES_H

#include "common/model/event.h"

/* Before each query of the job's. Returns ASKER_JOB or ASKER_POLLING_JOB. */
enum asker queries_note_question(void);
void queries_note_answer(enum asker asker, const struct clock *work);

/* A point in time: the number of answers so far. */
uint64_t queries_answered(void);

/* Whether that asker had seen it finish by then. What is too old to tell is taken to have been. */
bool asker_had_seen(enum asker asker, struct moment moment, uint64_t answers);

#endif

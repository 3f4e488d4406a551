/* Healthy jobs are full of inf and NaN, so an origin is judged by where it leads. */
#ifndef GUARD_VERDICTS_H
#define GUARD_VERDICTS_H

#include "common/model/event.h"
#include "reducers/provenance/harm.h"

void origins_learn_job_kind(enum job_kind job_kind);

void origin_reaches(struct origin *origin, struct harm harm);

/* These give the verdicts that have waited long enough. The first is told of every judged op. */
void verdicts_follow(const struct pending_op *pending);
void verdicts_note_time(void);

/*
 * Gives all that still wait. A failure is blamed on a bad value shortly before that op, if there is
 * one, which it returns.
 */
bool verdicts_conclude(bool has_failed, uint64_t last_index);

/* The origin is NULL if none was seen. */
void origin_stalls_scaler(struct origin *origin, struct harm harm);

/* Nothing refers to the origin any more. */
void origin_fades(struct origin *origin);

#endif

/* The innocent reasons for a rank to be gone without a word. */
#ifndef GUARD_RANKS_EXCUSES_H
#define GUARD_RANKS_EXCUSES_H

#include "command/ranks/model.h"

/* What speaks against them. */
bool has_lost_contact(const struct process *process);
bool has_seen_kill_of(const struct process *other, const struct process *victim);
bool was_killed_for_memory(const struct process *victim);

/* A log also stops when its disk is full or it is copied. The state of such a rank is unknown. */
void doubt_logs_that_stop_early(const struct job *job);

/* A job is suspended as a whole, so the silence of its other hosts then says nothing. */
void doubt_silence_of_suspended(const struct job *job);

/* Marks as interrupted those that were still there when the job was told to stop. */
void excuse_deaths_after_signal(const struct job *job);

/* Marks as terminated those that were still there when a rank exited with a failure of its own. */
void excuse_deaths_after_failure(const struct job *job);

/* Once the cause of a job's end is known, the other ranks that are gone only followed. */
void excuse_other_deaths(const struct job *job);

/* Notes the signals that ranks ended on, before anyone asks who was told to stop. */
void find_orders_to_stop(struct job *job);

#endif

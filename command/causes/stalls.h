/* Finds the rank that a job is, or was, waiting for, and what became of that rank. */
#ifndef GUARD_RANKS_STALLS_H
#define GUARD_RANKS_STALLS_H

#include "command/ranks/model.h"

/* After the job's communicators have been checked for agreement. */
void check_stalls(struct folder *folder, const struct job *job);

#endif

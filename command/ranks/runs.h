/* Chooses the jobs that are judged, where a folder holds more than one run. */
#ifndef GUARD_RANKS_RUNS_H
#define GUARD_RANKS_RUNS_H

#include "command/merge/merge.h"
#include "command/ranks/model.h"

/*
 * After the jobs have been found. It moves the others to `rest`, and returns the older
 * runs among them, as `struct merged` has them.
 */
json_t *keep_chosen_jobs(struct folder *folder, struct choice choice, struct folder *rest);

/* The same for the processes of one launch under one name. */
uint64_t launch_key_of(const struct process *process);

#endif

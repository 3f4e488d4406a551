/* Sorts a folder's processes into jobs, since it may hold several runs, attempts and job steps. */
#ifndef GUARD_RANKS_JOBS_H
#define GUARD_RANKS_JOBS_H

#include "command/ranks/model.h"

/* After the communicators have been joined. The jobs come in the order in which they started. */
void find_jobs(struct folder *folder);

/* As --json prints it. */
json_t *describe_job(const struct job *job);

#endif

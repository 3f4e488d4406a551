/* Reads the logs in a list of files into processes, each of them once. */
#ifndef GUARD_RANKS_READ_FOLDER_H
#define GUARD_RANKS_READ_FOLDER_H

#include "command/logs/log_paths.h"
#include "command/ranks/model.h"

/*
 * The processes come by rank. Given a run's name, it leaves out the others. It sets `is_incomplete`
 * for a flaw that is in no process's log.
 */
struct folder folder_read(const struct log_paths *paths, const char *run, bool *is_incomplete);

/* Frees it, or any part that was split off it. */
void folder_close(struct folder *folder);

#endif

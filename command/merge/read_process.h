/* Reads one log into a process. */
#ifndef GUARD_RANKS_READ_PROCESS_H
#define GUARD_RANKS_READ_PROCESS_H

#include "command/ranks/model.h"

/* Its record is NULL if the file is no log, or one of another run than a given one. */
struct process *read_process(const char *path, const char *run);

#endif

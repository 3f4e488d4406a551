/* Reads the records of communicators and their rounds. */
#ifndef GUARD_RANKS_READ_COLLECTIVES_H
#define GUARD_RANKS_READ_COLLECTIVES_H

#include "command/ranks/model.h"

/* False if the record is of another type. Several threads may each read a process. */
bool read_round_record(struct process *process, struct table *calls_by_id, const char *type,
                       json_t *record);

/* Puts the rows in order, once the whole log has been read. */
void finish_rounds(struct process *process);

#endif

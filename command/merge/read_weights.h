/* Reads the digests of a process's weights. */
#ifndef GUARD_READ_WEIGHTS_H
#define GUARD_READ_WEIGHTS_H

#include "command/ranks/model.h"

void read_weights_record(struct process *process, const json_t *record);

#endif

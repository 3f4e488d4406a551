/* Whether a process that has not finished its log is still there. */
#ifndef GUARD_RANKS_LIVENESS_H
#define GUARD_RANKS_LIVENESS_H

#include "command/ranks/model.h"

/* Sets the state to running or killed, or to unknown if it cannot be looked up from here. */
void look_on_this_machine(struct process *process);

/* Before its log is read on. */
void note_size_of_log(struct process *process);

/* For the others. A log that stopped only moments ago is watched for a few seconds. */
void settle_remote_states(struct folder *folder);

#endif

/* Whether a process that has not finished its log is still there. */
#ifndef GUARD_RANKS_LIVENESS_H
#define GUARD_RANKS_LIVENESS_H

#include "command/ranks/model.h"

/* Before its log is read on. The state stays unknown if it cannot be looked up from here. */
void look_for_process(struct process *process);

/* For the others. A log that stopped only moments ago is watched for a few seconds. */
void settle_remote_states(struct folder *folder);

#endif

/* Whether a process that has not finished its log is still there. */
#ifndef GUARD_RANKS_LIVENESS_H
#define GUARD_RANKS_LIVENESS_H

#include "command/ranks/model.h"

/* Before its log is read on. The state stays unknown if it cannot be looked up from here. */
void look_for_process(struct process *process);

/* Whether it runs, or may: it cannot be looked up, and its log has not been still for long. */
bool may_be_running(const struct process *process);

/* As of now, and only on its own machine. */
bool is_known_to_be_gone(struct process *process);

/* Whether its log has changed since it was looked for, or since this was last asked. */
bool take_sign_of_life(struct process *process);

/* For the others. A log that stopped only moments ago is watched for a few seconds. */
void settle_remote_states(struct folder *folder);

#endif

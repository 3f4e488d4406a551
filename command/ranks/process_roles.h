/* Tells ranks from the launchers above them and the workers below them. */
#ifndef GUARD_RANKS_PROCESS_ROLES_H
#define GUARD_RANKS_PROCESS_ROLES_H

#include "command/ranks/model.h"

/* Whether it has a communicator with other ranks. */
bool has_company(const struct process *process);

/* Whether something gave it a rank, or it only has the default one. */
bool was_given_rank(const struct process *process);

/* Gives launchers and workers their role, and a relative whose job they belong to. */
void find_process_roles(struct folder *folder);

#endif

/* Follows a NaN or an inf that a rank received back to the rank that made it. */
#ifndef GUARD_RANKS_ECHOES_H
#define GUARD_RANKS_ECHOES_H

#include "command/ranks/model.h"

/* Gives each echo its cause, which is a new finding if the origin's own rank had none. */
void trace_echoes(struct folder *folder);

#endif

/* Finds ranks that hold different weights, though all the signs are that they are replicas. */
#ifndef GUARD_RANKS_REPLICAS_H
#define GUARD_RANKS_REPLICAS_H

#include "command/ranks/model.h"

void check_replicas(struct folder *folder);

#endif

/* Folds collectives into digests, whose blocks start at the same numbers on every rank. */
#ifndef GUARD_CALL_DIGESTS_H
#define GUARD_CALL_DIGESTS_H

#include "reducers/collectives/communicators.h"

/* With the communicators' lock, for each settled collective in order. */
void digests_add(const struct round *round);

#endif

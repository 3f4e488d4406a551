/* An all-to-all is issued as sends and receives, yet what a race spoilt passes through it. */
#ifndef GUARD_EXCHANGES_H
#define GUARD_EXCHANGES_H

#include "reducers/provenance/version.h"

/* Is told of each transfer. For a receive, a race behind what its call has sent; otherwise NULL. */
const struct race *exchange_follow_race(const struct pending_op *pending);

#endif

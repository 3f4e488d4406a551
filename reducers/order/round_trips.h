/*
 * Signs that work is ordered through another rank, which answers a send on one communicator with a
 * send on another. Collectives are no such sign: all ranks make the same calls, so two that are
 * unordered here are unordered there too.
 */
#ifndef GUARD_ROUND_TRIPS_H
#define GUARD_ROUND_TRIPS_H

#include "common/model/collective.h"
#include "reducers/order/streams.h"

/* It follows the order check of the collective's group. */
void round_trips_note(const struct collective *collective);

/* Whether the stream has received what may be the answer to a send behind that moment. */
bool round_trip_may_order(struct moment moment, const struct stream *stream);

#endif

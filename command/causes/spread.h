/* The finding for a bad value that did its harm on other ranks than its own. */
#ifndef GUARD_RANKS_SPREAD_H
#define GUARD_RANKS_SPREAD_H

#include "command/ranks/model.h"

struct arrival {
    struct member *member;
    json_int_t peer;
    json_int_t sequence;
};

/* A "bad_sends" record that tells of an origin on its own rank, and the round that it left in. */
struct source {
    json_t *run; /* NULL: none was found */
    struct member *member;
    struct arrival round;
};

/* It takes the place of that rank's note that the value was harmless. */
struct entry *tell_of_spread(struct folder *folder, const struct source *source,
                             enum severity severity);

#endif

/* Joins the ranks of each communicator by its id. */
#ifndef GUARD_RANKS_JOINED_COMMUNICATORS_H
#define GUARD_RANKS_JOINED_COMMUNICATORS_H

#include "command/ranks/model.h"

void join_communicators(struct folder *folder);

#endif

/* Compares a communicator's rounds across its ranks, by sequence number. */
#ifndef GUARD_RANKS_AGREEMENT_H
#define GUARD_RANKS_AGREEMENT_H

#include "command/ranks/model.h"

void check_agreement(struct folder *folder, struct joined_communicator *joined);

#endif

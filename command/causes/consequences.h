/* Ties the stalls and deaths in a job to the bad value or the device fault that a rank died of. */
#ifndef GUARD_RANKS_CONSEQUENCES_H
#define GUARD_RANKS_CONSEQUENCES_H

#include "command/ranks/model.h"

/* Makes notes of them, and lists them in the error that they follow from. */
void find_consequences(struct folder *folder);

#endif

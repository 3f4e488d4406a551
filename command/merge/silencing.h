/* Applies "kind:" rules to the findings that only the report makes. */
#ifndef GUARD_RANKS_SILENCING_H
#define GUARD_RANKS_SILENCING_H

#include "command/ranks/model.h"

/* The rules are those of GUARD_SUPPRESS, and those that each job has left in its logs. */
void silence_findings(struct folder *folder);

#endif

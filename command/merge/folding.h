/* Puts a folder's findings in order, and ties each echo and repeat to the one that tells of it. */
#ifndef GUARD_RANKS_FOLDING_H
#define GUARD_RANKS_FOLDING_H

#include "command/ranks/model.h"

/* As --json prints them. */
json_t *fold_findings(struct folder *folder);

#endif

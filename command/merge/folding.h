/* Puts a folder's findings in order, and ties those that repeat a cause to the one that tells it.
 */
#ifndef GUARD_RANKS_FOLDING_H
#define GUARD_RANKS_FOLDING_H

#include "command/ranks/model.h"

/* As --json prints them. */
json_t *fold_findings(struct folder *folder);

#endif

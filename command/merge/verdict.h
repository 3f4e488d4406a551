/* Chooses the finding that a report leads with. */
#ifndef GUARD_RANKS_VERDICT_H
#define GUARD_RANKS_VERDICT_H

#include "command/logs/fields.h"

/* NULL if there is no error and no warning. The findings are sorted by severity. */
json_t *choose_verdict(const json_t *findings, const json_t *jobs);

#endif

/* What "guard compare" prints. */
#ifndef GUARD_VERDICTS_H
#define GUARD_VERDICTS_H

#include "command/traces/sides.h"

void print_sides(const struct side sides[SIDES]);
void print_verdict(const struct comparison *comparison);

json_t *side_as_json(const struct side *side);
json_t *verdict_as_json(const struct comparison *comparison);

#endif

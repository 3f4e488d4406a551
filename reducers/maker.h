/* Says who would answer for bad elements in an output that no input explains, and why. */
#ifndef GUARD_MAKER_H
#define GUARD_MAKER_H

#include "reducers/lineage.h"

struct maker maker_of(const struct link *link, const struct output *output,
                      bool has_unmeasured_inputs);

#endif

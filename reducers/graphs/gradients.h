/* Finds weights that a replayed graph reads and that the optimizer never gets a gradient for. */
#ifndef GUARD_GRADIENTS_H
#define GUARD_GRADIENTS_H

#include "common/model/event.h"
#include "common/model/site.h"
#include "common/model/view.h"

/* What has become of a weight since the op with that index. `gradient` is its address, or 0. */
enum weight_state weight_state_since(struct range weight, uint64_t gradient, uint64_t since);

/* `weight` is the address of the first of those that `names` lists. */
void report_missing_gradients(uint64_t weight, size_t count, const char *names,
                              const struct site *optimizer_site);

#endif

/* What the companion asks, so as not to take a freed loss's garbage for the loss. */
#ifndef GUARD_PLACEHOLDERS_H
#define GUARD_PLACEHOLDERS_H

#include "common/base/support.h"

bool placeholder_is_at(uint64_t address);

/* Whether no tensor with a graph has been given one number for its data so far. */
bool placeholders_are_ruled_out(void);

/* Whether a loss was freed after one autograd node was made and before another, by their numbers.
 */
bool loss_was_freed_between(uint64_t earlier_node, uint64_t later_node);

#endif

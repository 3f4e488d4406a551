/*
 * Waits for something that the guard cannot follow: a word in memory, or another process's event.
 * Such a wait may order any op that is behind it after any op that is not, and no other pair.
 */
#ifndef GUARD_UNSEEN_WAITS_H
#define GUARD_UNSEEN_WAITS_H

#include "common/containers/clock.h"

void unseen_wait_open(struct moment wait);

/* Equal for two clocks only if the same open waits lie before both, and 0 if none does. */
uint64_t unseen_waits_before(const struct clock *clock);

/* The host has passed this work. Returns whether one of the waits ended with it. */
bool unseen_waits_close(const struct clock *work);

#endif

/* Watch mode's sweeps ahead of an op. All but the first need the engine's lock. */
#ifndef GUARD_LOOKS_H
#define GUARD_LOOKS_H

#include "common/model/event.h"

/* Whether a launch ahead of the op would delay nothing that the op does not. */
bool look_is_harmless(const struct work *work);

/* Before a mark of the loss, or an op that has a look and has not been issued yet. */
void look_ahead_of(const struct work *work);

/*
 * For an op that is to go into the journal, which need not have been judged. It leaves a sweep in
 * the forecast, for the caller to launch. False if the op must be judged now after all.
 */
bool look_prepare_sweep(struct work *work);

/* When that op is judged. */
void look_back_at(const struct work *work);

#endif

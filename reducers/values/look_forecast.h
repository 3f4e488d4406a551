/*
 * Which inputs of an op come from another block is known only once the journal has been judged.
 * But an op at the same place in a later step has the same ones. So the job's thread scans those,
 * and the engine sees afterwards whether that was right. A wrong forecast blames nothing: it costs
 * one look, and is learnt again.
 */
#ifndef GUARD_LOOK_FORECAST_H
#define GUARD_LOOK_FORECAST_H

#include "common/model/event.h"
#include "reducers/values/sweep_plan.h"

/* With no lock, for a look at a crossing that could otherwise wait. False if it is yet to learn. */
bool forecast_fetch(struct work *work);

/* With the lock, however far the journal has been judged. NULL if an input cannot be scanned. */
const struct sweep_plan *forecast_plan(const struct work *work);

/* With the lock: takes the true plan of a look that had no forecast. */
void forecast_learn(const struct work *work, const struct sweep_plan *plan);

void forecast_forget(const struct work *work);

#endif

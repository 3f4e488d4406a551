/* A step is clean unless it was skipped, or its loss, gradients or weights were bad. */
#ifndef GUARD_SPOILT_STEPS_H
#define GUARD_SPOILT_STEPS_H

#include "reducers/provenance/harm.h"

void step_spoil(uint32_t step);

/* Once the loss or the weights are bad, whatever else goes bad in that step is an echo. */
void step_ruin(const struct harm *harm);
bool any_step_is_ruined(void);
bool origin_follows_ruin(const struct origin *origin);
bool harm_echoes_ruin(const struct origin *origin, const struct harm *harm);

/* 0 if there was none. */
uint32_t last_clean_step_before(uint32_t step);

#endif

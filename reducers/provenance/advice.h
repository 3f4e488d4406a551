/* What to do about a bad value, by its cause, its type and the phase of training. */
#ifndef GUARD_ADVICE_H
#define GUARD_ADVICE_H

#include "reducers/provenance/severity.h"

/* The origin is NULL for a loss scaler whose overflow was not seen. */
void advise_on(struct text *advice, const struct origin *origin, struct harm harm);

#endif

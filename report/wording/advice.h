/* What to do about a bad value, by its cause, its type and the phase of training. */
#ifndef GUARD_ADVICE_H
#define GUARD_ADVICE_H

#include "common/results/finding.h"

void advise_on(struct text *advice, const struct finding *finding);

#endif

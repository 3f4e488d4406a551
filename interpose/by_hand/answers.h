/* What the job can ask of the guard, answered in JSON. Nothing here waits for the GPU. */
#ifndef GUARD_ANSWERS_H
#define GUARD_ANSWERS_H

#include "common/guard.h"

void answer_findings(const struct libguard_answer *answer);
void answer_metrics(const struct libguard_answer *answer);

#endif

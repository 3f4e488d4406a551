/* A few numbers for the job's own dashboard. */
#ifndef GUARD_METRICS_H
#define GUARD_METRICS_H

#include "common/base/text.h"

/* As a JSON object. The caller must be the only one who uses the writer. */
void metrics_add(struct text *text);

#endif

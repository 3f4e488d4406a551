/* A bad value in at most 23 lines, for the job's own terminal. */
#ifndef GUARD_RENDER_BRIEF_H
#define GUARD_RENDER_BRIEF_H

#include "report/text/described.h"

/* All below the headline. The folder is that of the logs, which have the rest. */
void render_brief_body(struct text *text, const struct described_finding *described,
                       const char *folder);

#endif

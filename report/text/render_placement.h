/* Where watch mode has placed a birth, as the terminal shows it. */
#ifndef GUARD_RENDER_PLACEMENT_H
#define GUARD_RENDER_PLACEMENT_H

#include "report/text/described.h"

/* Each row starts with a line break. The ops take at most `op_rows`, which must be 2 or more. */
void render_placement(struct text *text, const struct described_placement *placement,
                      size_t op_rows);

#endif

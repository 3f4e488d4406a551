/* The lines that a finding has both in brief and in full. Each puts the newline before itself. */
#ifndef GUARD_RENDER_TERMS_H
#define GUARD_RENDER_TERMS_H

#include "report/text/described.h"

#define MARGIN "           "

void render_label(struct text *text, const char *label);

/* For a finding's `buffer`, which some use for other words. */
void render_buffer_label(struct text *text, const struct finding *finding);

/* Below it, the line's own text, if `sources` is not NULL and has it. */
void render_frame_with_source(struct text *text, const char *frame,
                              const struct described_finding *sources);

/* The samples, tokens, micro-batch and parameter, as far as they are known. */
void render_terms(struct text *text, const struct finding_terms *terms);
void render_last_clean_step(struct text *text, const struct described_finding *described);
void render_time(struct text *text, int64_t time_ms);

#endif

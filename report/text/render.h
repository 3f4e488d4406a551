/* Findings and coverage as people read them, on stderr and from "guard report" alike. */
#ifndef GUARD_RENDER_H
#define GUARD_RENDER_H

#include "common/results/coverage.h"
#include "report/text/described.h"

enum {
    RENDERED_SUMMARY_SIZE = 2048,
    RENDERED_FOLD_SIZE = 4096
};

/* Every frame must have its text. The caller frees the bytes. */
struct text render_finding(const struct described_finding *described, int rank, uint64_t count);

/* The same, but a bad value is told in brief, if there is a folder whose logs have the rest. */
struct text render_for_terminal(const struct described_finding *described, int rank,
                                const char *folder);

/* Two lines for a finding that is folded under a race: below that race, or on their own. */
void render_folded_below(struct text *text, const struct finding *finding);
void render_folded_apart(struct text *text, const struct described_finding *described, int rank,
                         const struct site *of_race);

/* "1 error, 0 warnings, 2 notes" */
void render_totals(struct text *text, const uint64_t by_severity[SEVERITY_COUNT]);

/* "saw ...; missed ..." */
/* `is_cut_short`: the counts come from a log that may lack the rest. */
void render_coverage(struct text *text, const struct coverage *coverage, bool is_cut_short);

#endif

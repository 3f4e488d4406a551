/* The report as text: the verdict, the findings with each told once, and the processes. */
#ifndef GUARD_PRINT_REPORT_H
#define GUARD_PRINT_REPORT_H

#include "command/merge/merge.h"
#include "report/text/render.h"

enum {
    SHOWN_FOLDS = 5,
    FOLDED_FINDINGS_SIZE = (SHOWN_FOLDS + 1) * RENDERED_FOLD_SIZE
};

/* Unless all is asked for, the report of a large job is kept short. */
/* Two lines for each of the first findings that are folded under a race. */
void add_folded_findings(struct text *text, const struct merged *merged, const json_t *race);

void print_report(const struct merged *merged, bool wants_all);

/* The report in pieces, for --follow: each finding as it comes, and at last all but them. */
void print_lone_finding(const struct merged *merged, const json_t *finding);
void print_closing(const struct merged *merged, bool wants_all);

/* Wording that the page shares. "node7, GPU 3 (GPU-...)" */
void add_place(struct text *line, const json_t *finding);

/* "job 1 (attempt 1 of 4711.0)" */
void add_job_name(struct text *line, const json_t *job, size_t number);

/* "14 of 16 ranks were guarded; there is no log of ranks 2-3" */
void add_census(struct text *line, const json_t *job);

/* The same, after the job's name if there are several. */
void add_named_census(struct text *line, const json_t *jobs, size_t number);

/* "this is the newest run; 2 older ones, 1 with errors, are left out, and --all adds them" */
void add_older_runs(struct text *line, const struct merged *merged);

#endif

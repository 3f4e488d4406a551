/* The part of the text report that says what each process saw, and how it ended. */
#ifndef GUARD_PRINT_PROCESSES_H
#define GUARD_PRINT_PROCESSES_H

#include "command/merge/merge.h"
#include "common/results/coverage.h"

/* A line for each, or else sums and a line for the few that stand out. */
void print_processes(const struct merged *merged, bool shows_all);

/* The flags that print all of what this report sums up. */
const char *flags_for_all(const struct merged *merged);

/* What the page shares. */
const char *state_phrase_of(const json_t *process);
void add_coverage_of(const json_t *process, struct coverage *sum);

/* "rank 3", "worker of rank 3" or "launcher" */
void add_process_name(struct text *line, const json_t *process);

/* "last seen at ...", or nothing for one that has finished. */
void add_last_moment(struct text *line, const json_t *process);

#endif

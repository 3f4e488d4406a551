/* Takes findings from the ledger, and silences them or logs and prints them. */
#ifndef GUARD_WRITER_H
#define GUARD_WRITER_H

#include "common/base/text.h"
#include "common/results/finding.h"

/* Calls must not overlap, or hold the engine's lock. */
void writer_begin(void);
void writer_write_findings(int rank, bool is_final);

/* Logs the counts that have grown. */
void writer_log_counts(void);

/* Logs each rule's hits, and adds "1 error, 0 warnings, 0 notes, 3 suppressed" to the line. */
void writer_sum_up(struct text *line);

uint64_t writer_total(enum severity severity);

/* Unlike the total, it grows whenever a known error happens again. */
uint64_t writer_error_sightings(void);

/* Adds a JSON array with a pair for each finding: its record without the frames, and its count. */
void writer_list_findings(struct text *text);

#endif

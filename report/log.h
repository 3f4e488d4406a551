/* A process's log: one JSON object a line, each on disk as soon as it is written. */
#ifndef GUARD_LOG_H
#define GUARD_LOG_H

#include "common/results/coverage.h"
#include "report/identity.h"
#include "report/log/log_file.h"

enum {
    LOG_FORMAT = 1
};

#define ENDING_BY_EXIT "exit"
#define ENDING_BY_QUICK_EXIT "_exit"
#define ENDING_BY_INTERRUPT "interrupt"
#define ENDING_BY_GUARD "guard"

/* Safe in a signal handler. */
void log_ending(const char *how, int status);

/* Calls must not overlap. */
uint64_t log_open(const struct identity *identity); /* returns the record's "started_us" */
void log_rank(const struct identity *identity);
void log_count(uint64_t id, uint64_t count);
void log_suppression(const char *rule, uint64_t hits);
void log_coverage(const struct coverage *coverage, bool is_final);

#endif

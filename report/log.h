/* A process's log: one JSON object a line, each on disk as soon as it is written. */
#ifndef GUARD_LOG_H
#define GUARD_LOG_H

#include "common/coverage.h"

enum {
    LOG_FORMAT = 1
};

#define LOG_SUFFIX ".jsonl"

/* Calls must not overlap. After a failure one message is printed and the rest do nothing. */
void log_open(int rank);

/* NULL when there is no log. */
const char *log_path(void);

/* Whole lines. */
void log_append(const char *bytes, size_t size);

/* Waits until the disk, or the file server, has all that was appended. */
void log_sync(void);

void log_rank(int rank);
void log_count(uint64_t id, uint64_t count);
void log_suppression(const char *rule, uint64_t hits);
void log_coverage(const struct coverage *coverage, bool is_final);

#endif

/*
 * The log's file, and the limit on its size. Calls must not overlap. Records wait in memory until
 * a flush, which returns when the file has them. If the file has stalled, the caller goes on.
 */
#ifndef GUARD_LOG_FILE_H
#define GUARD_LOG_FILE_H

#include "common/base/support.h"

#define LOG_SUFFIX ".jsonl"

enum {
    LOG_CUT_MARK = 0x18, /* ASCII's CAN, which JSON never holds, ends a log that could not grow */
    LOG_SLOT_SIZE = 8 << 10,
    LOG_STALL_MILLISECONDS = 5000
};

/* What becomes of a record as the log grows. */
enum log_class {
    LOG_ORDINARY, /* the first to be dropped as the log nears its limit */
    LOG_NOTEWORTHY,
    LOG_WARNING,
    LOG_ERROR,
    LOG_FIRST_OF_KIND, /* the last: a finding of a kind that the log does not have yet */
    LOG_ESSENTIAL,     /* the few that make sense of the rest; always written */
    LOG_PASSING, /* of the job's last moments; taken out again once newer ones have piled up */
};

/* What the log has asked of its file system, with the records that wait for a flush. */
struct log_cost {
    uint64_t opens;
    uint64_t bytes;
    uint64_t passing; /* the bytes of passing records; shedding them costs less than that again */
};

struct log_cost log_cost(void);

/* After a failure one message is printed and the other functions do nothing. */
void log_create(const char *host);

/* NULL when there is no log, or it has stalled. */
const char *log_path(void);

/* Whole lines. False if the limit kept them out. */
bool log_append_as(const char *bytes, size_t size, enum log_class class);
void log_append(const char *bytes, size_t size);

/* Whole lines that replace those of the last call, so that the log does not grow. */
void log_fill_slot(const char bytes[LOG_SLOT_SIZE]);

/* Opens the file once, if anything waits. */
void log_flush(void);

/* Appends a short whole line and flushes, from any thread or signal handler. */
void log_append_in_haste(const char *line);

/* Takes out all but the newest passing records if there are many, and says whether any
 * have gone since it last said so. */
bool log_shed_old_records(void);

/* What "guard ctl" has left beside the log, or "". It lasts until the next call. */
const char *log_read_control(void);

/* Waits until the disk, or the file server, has all that was appended. */
void log_sync(void);

#endif

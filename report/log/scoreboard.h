/*
 * How processes tell "guard run --error-exitcode" of their alarms, whatever becomes of their logs.
 *
 * A scoreboard is a System V segment, which needs no descriptor, file or room on a disk, and ends
 * with its last user. The variable names the outermost launch, and then the scoreboard of each
 * launch that wants one: "NAME:NAME@SEGMENT:NAME@SEGMENT".
 */
#ifndef GUARD_SCOREBOARD_H
#define GUARD_SCOREBOARD_H

#include <stdatomic.h>
#include <string.h>

#include "common/base/support.h"
#include "common/containers/table.h"

#define LAUNCH_SEPARATOR ":"
#define SEGMENT_MARK "@"

enum {
    LAUNCH_NAME_SIZE = 64,
    SCOREBOARD_LOG_LIMIT = 64 << 10,
    SCOREBOARD_FOLDERS_SIZE = 256 << 10
};

enum mark {
    MARK_ERROR,
    MARK_SEVERAL_RANKS,
    MARK_LOST_LOG,
    MARK_WARNING,
    MARK_COUNT
};

struct scoreboard {
    char name[LAUNCH_NAME_SIZE]; /* on another host, the segment's number may be another's */
    atomic_bool marks[MARK_COUNT];
    atomic_uint process_count;
    uint64_t logs[SCOREBOARD_LOG_LIMIT]; /* the key of each process's log */
    atomic_size_t folders_size;
    char folders[SCOREBOARD_FOLDERS_SIZE]; /* of the logs, each ended by a zero */
};

/* Only the file's name counts, since a folder may be reached by several paths. */
static inline uint64_t scoreboard_key_of(const char *log)
{
    const char *slash = strrchr(log, '/');
    return hash_string(0, slash != NULL ? slash + 1 : log);
}

/* Signs this process in. `log` is its log's absolute path, or NULL. */
void scoreboards_enter(const char *log);

/* Safe in a signal handler. */
void scoreboards_mark(enum mark mark);

#endif

/*
 * Events that wait to be judged, in the order in which they came.
 *
 * A framework pushes the checks' code and records out of the caches between any two launches. In
 * watch mode most events need no answer, so the job's thread only writes them here. Whoever takes
 * the engine's lock next judges them first, and that is mostly the guard's thread.
 */
#ifndef GUARD_JOURNAL_H
#define GUARD_JOURNAL_H

#include "common/base/support.h"

enum {
    JOURNAL_ALIGNMENT = 8
};

struct journal_pages {
    char *start;
    char *end;
};

/* Locks the journal, and returns room for an entry of at most that size. */
char *journal_open(size_t size);

/* Unlocks it. Returns whether it has grown so long that the writer must have it judged. */
bool journal_close(const char *end_of_entry);

bool journal_is_empty(void);

/*
 * With the engine's lock. Takes all entries, which last until the next call. There are none if a
 * writer has not finished in that time.
 */
struct journal_pages journal_take(long milliseconds);

#endif

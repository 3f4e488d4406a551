/* "guard report --follow": merges a folder again and again, until its job has ended. */
#ifndef GUARD_FOLLOW_H
#define GUARD_FOLLOW_H

#include "command/merge/merge.h"

struct following {
    const char *folder;
    struct choice choice;
    int64_t hang_seconds;
    bool as_json;
    const char *metrics; /* a file to keep up to date, or NULL */
};

/*
 * Prints each finding once, and leaves the last merge in `merged`. It ends early, with false, if
 * nothing can be printed any more, or if the metrics cannot be written even once.
 */
bool follow(const struct following *following, struct merged *merged);

#endif

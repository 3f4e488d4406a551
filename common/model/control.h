/*
 * What "guard ctl" asks of one process. It is one line in a file beside that process's log, and the
 * answer is a record in the log.
 */
#ifndef GUARD_CONTROL_H
#define GUARD_CONTROL_H

#include "common/base/text.h"

#define CONTROL_SUFFIX ".ctl"

#define ANSWER_TAKEN "taken"
#define ANSWER_DAMAGED "damaged"
#define ANSWER_STAYS_FULL "stays-full"

enum {
    CONTROL_SIZE = 256
};

struct control {
    uint64_t addressee; /* when it started, since a later process may get the same log's name */
    uint64_t id;
    bool wants_full; /* with neither of these two, it calls off the earlier ones */
    bool wants_trace;
    uint32_t first_step; /* 0: as soon as can be */
    uint32_t steps;      /* 0: no end */
};

void control_write(struct text *line, const struct control *control);

/* False for anything but a whole line that the function above wrote. */
bool control_read(const char *line, struct control *control);

#endif

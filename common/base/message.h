/* The guard's own words on stderr, and its one way of giving up. */
#ifndef GUARD_MESSAGE_H
#define GUARD_MESSAGE_H

#include "common/base/support.h"

enum {
    FAILURE_SIZE = 128
};

/* Prints "guard: ..." as one line. The number of such lines is capped. */
void message(const char *format, ...) PRINTF_LIKE(1);

/* For a command that does the same work again and again. */
void message_drop_repeats(void);

/*
 * Takes a string, and leaves out what is not printable or a line's end. It prints nothing if the
 * job has closed its stderr, even if another file has the number by now.
 */
void stderr_print(const char *bytes, size_t size);

/* Takes what descriptor 2 is now for the job's stderr. Safe in a signal handler. */
void stderr_note_choice(bool is_inherited);

/* Writes all the bytes without raising SIGPIPE or SIGXFSZ in the job. */
bool write_quietly(int descriptor, const char *bytes, size_t size);

/* Prints the reason once; from then on every call passes straight through. */
void give_up(const char *reason);

/* Why the guard gave up, or NULL. */
const char *given_up_because(void);

#endif

/* Runs the Python companion, which tells the guard what only Python knows. */
#ifndef GUARD_COMPANION_H
#define GUARD_COMPANION_H

#include "common/base/support.h"

/* The file name that its frames carry. */
#define COMPANION_FILE "<libguard>"

enum request {
    REQUEST_NAMES, /* of the modules that are running */
    REQUEST_STOP,
    REQUEST_COUNT
};

/*
 * To be called for each sign that the job is PyTorch. The first has the interpreter run the
 * companion at its next chance. It needs no GIL. `look_up` is its bridge to the guard.
 */
void companion_request_start(uint64_t (*look_up)(const char *name));

/* Has the interpreter do this at its next chance. False when the companion is not running. */
bool companion_request(enum request request);

#endif

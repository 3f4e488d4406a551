/* The one table of options. Each is a GUARD_* variable and a flag of "guard run". */
#ifndef GUARD_OPTIONS_H
#define GUARD_OPTIONS_H

#include "common/base/support.h"

/* No option, but a variable of the same family, so that launchers forward it with the others. */
#define LAUNCH_VARIABLE "GUARD_LAUNCH"

enum option_id {
    OPTION_DIR,
    OPTION_MODE,
    OPTION_SAMPLE,
    OPTION_ON_ERROR,
    OPTION_ABORT_STATUS,
    OPTION_CAPTURE,
    OPTION_SUPPRESS,
    OPTION_RUN,
    OPTION_FRAMES,
    OPTION_TRACE,
    OPTION_STOP_AFTER,
    OPTION_FOOTPRINTS,
    OPTION_NVTX,
    OPTION_HOST_ACCESS,
    OPTION_QUERIES,
    OPTION_LOG_LIMIT,
    OPTION_COUNT
};

/* In the order of each option's choices. */
enum mode {
    MODE_FULL,
    MODE_WATCH,
    MODE_OFF
};
enum on_error {
    ON_ERROR_CONTINUE,
    ON_ERROR_ABORT,
    ON_ERROR_RAISE
};
enum nvtx_use {
    NVTX_USE_ON,
    NVTX_USE_OFF
};
enum queries {
    QUERIES_NOTE,
    QUERIES_ERROR
};
enum option_switch {
    SWITCH_OFF,
    SWITCH_ON
};

struct option_spec {
    const char *variable;
    const char *flag;
    const char *form; /* a placeholder, or choices between bars with the default first */
    const char *default_value;
    const char *help;
    uint32_t least; /* these two bound a whole number; any other option leaves them 0 */
    uint32_t most;
    bool (*accepts)(const char *value); /* for a value with a syntax of its own */
};

extern const struct option_spec OPTIONS[OPTION_COUNT];

bool option_accepts(enum option_id id, const char *value);

/* The variable's value, or the default when it is unset, empty or not one of the choices. */
const char *option_from_environment(enum option_id id);

/* The same, as an index into the choices. */
int option_choice_from_environment(enum option_id id);

/* The same, as a number; 0 for an option that has no default. */
uint32_t option_number_from_environment(enum option_id id);

/* Warns of each bad value and each GUARD_* variable that is not in the table. */
void options_warn_of_mistakes(void);

#endif

#include "common/base/options.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/message.h"
#include "common/base/step_list.h"
#include "common/results/finding.h"

#define VARIABLE_PREFIX "GUARD_"

enum {
    LARGEST_LOG_LIMIT = 1 << 20
};

const struct option_spec OPTIONS[OPTION_COUNT] = {
    [OPTION_DIR] = {"GUARD_DIR", "dir", "DIR", "guard-logs", "folder for the logs"},
    [OPTION_MODE] = {"GUARD_MODE", "mode", "full|watch|off", "full",
                     "scan every output, scan a sample until there is trouble, or do nothing"},
    [OPTION_SAMPLE] = {"GUARD_SAMPLE", "sample", "0..100", "1",
                       "the percentage of ops that watch mode scans", .most = 100},
    [OPTION_ON_ERROR] = {"GUARD_ON_ERROR", "on-error", "continue|abort|raise", "continue",
                         "what an error does; raise waits for the GPU once a step"},
    [OPTION_ABORT_STATUS] = {"GUARD_ABORT_STATUS", "abort-status", "1..255", NULL,
                             "abort with this exit status, not with SIGABRT", .least = 1,
                             .most = UINT8_MAX},
    [OPTION_CAPTURE] = {"GUARD_CAPTURE", "capture", "DIR", NULL,
                        "save failing micro-batches here; waits for the GPU once a step"},
    [OPTION_SUPPRESS] = {"GUARD_SUPPRESS", "suppress", "FILE", NULL, "findings to leave out"},
    [OPTION_RUN] = {"GUARD_RUN", "run", "NAME", NULL, "a name that marks this run's logs"},
    [OPTION_LOG_LIMIT] = {"GUARD_LOG_LIMIT", "log-limit", "1..1048576", "1024",
                          "the most MiB that a process's log may take", .least = 1,
                          .most = LARGEST_LOG_LIMIT},
    [OPTION_FRAMES] = {"GUARD_FRAMES", "frames", "0..1000", "21",
                       "how many ops a finding shows, up to its origin",
                       .most = FINDING_MAX_FRAMES},
    [OPTION_TRACE] = {"GUARD_TRACE", "trace", "all or steps like 1,3,10-12", NULL,
                      "log every op of these steps with its statistics",
                      .accepts = step_list_is_valid},
    [OPTION_STOP_AFTER] = {"GUARD_STOP_AFTER", "stop-after", "STEP", NULL,
                           "end the job after this step", .least = 1, .most = INT32_MAX},
    [OPTION_FOOTPRINTS] = {"GUARD_FOOTPRINTS", "footprints", "off|on", "off",
                           "log the memory that each op is taken to read and write"},
    [OPTION_QUERIES] = {"GUARD_QUERIES", "queries", "note|error", "note",
                        "what a pair of accesses is that only a successful query orders"},
    [OPTION_NVTX] = {"GUARD_NVTX", "nvtx", "on|off", "on", "label ops with the job's NVTX ranges"},
    [OPTION_HOST_ACCESS] = {"GUARD_HOST_ACCESS", "host-access", "0|1", "0",
                            "trap the host's access to pinned memory while a copy is pending"},
};

static bool has_choices(enum option_id id)
{
    return strchr(OPTIONS[id].form, '|') != NULL;
}

/* The index of the value among the choices, or -1. */
static int find_choice(enum option_id id, const char *value)
{
    const char *choice = OPTIONS[id].form;
    for (int index = 0; *choice != '\0'; index++) {
        size_t length = strcspn(choice, "|");
        if (strlen(value) == length && strncasecmp(choice, value, length) == 0) {
            return index;
        }
        choice += length + (choice[length] == '|');
    }
    return -1;
}

static bool is_in_range(const struct option_spec *option, const char *value)
{
    if (value[0] == '\0' || value[strspn(value, "0123456789")] != '\0') {
        return false;
    }
    unsigned long long number = strtoull(value, NULL, DECIMAL);
    return option->least <= number && number <= option->most;
}

bool option_accepts(enum option_id id, const char *value)
{
    if (OPTIONS[id].accepts != NULL) {
        return OPTIONS[id].accepts(value);
    }
    if (OPTIONS[id].most != 0) {
        return is_in_range(&OPTIONS[id], value);
    }
    return has_choices(id) ? find_choice(id, value) >= 0 : value[0] != '\0';
}

const char *option_from_environment(enum option_id id)
{
    const char *value = getenv(OPTIONS[id].variable);
    return value != NULL && option_accepts(id, value) ? value : OPTIONS[id].default_value;
}

int option_choice_from_environment(enum option_id id)
{
    return find_choice(id, option_from_environment(id));
}

uint32_t option_number_from_environment(enum option_id id)
{
    const char *value = option_from_environment(id);
    return value != NULL ? (uint32_t)strtoul(value, NULL, DECIMAL) : 0;
}

static void warn_if_mistaken(const char *assignment)
{
    int name_length = (int)strcspn(assignment, "=");
    const char *value = assignment + name_length + (assignment[name_length] == '=');
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        const struct option_spec *option = &OPTIONS[id];
        if (strncmp(option->variable, assignment, (size_t)name_length) != 0 ||
            option->variable[name_length] != '\0') {
            continue;
        }
        if (value[0] == '\0' || option_accepts(id, value)) {
            return;
        }
        if (option->default_value != NULL) {
            message("%s is '%s', not one of %s; using '%s'", option->variable, value, option->form,
                    option->default_value);
        } else {
            message("%s takes %s, not '%s'; it is ignored", option->variable, option->form, value);
        }
        return;
    }
    message("%.*s is not an option and is ignored; 'guard run --help' lists them", name_length,
            assignment);
}

void options_warn_of_mistakes(void)
{
    for (char **entry = environ; entry != NULL && *entry != NULL; entry++) {
        if (strncmp(*entry, VARIABLE_PREFIX, strlen(VARIABLE_PREFIX)) == 0 &&
            strncmp(*entry, LAUNCH_VARIABLE "=", strlen(LAUNCH_VARIABLE "=")) != 0) {
            warn_if_mistaken(*entry);
        }
    }
}

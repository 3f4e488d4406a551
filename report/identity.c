#include "report/identity.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/options.h"
#include "common/results/vitals.h"
#include "common/system/system.h"
#include "report/log/record.h"

enum {
    /* Enough to reach the "guard run" above any chain of launchers and shells. */
    ANCESTOR_LIMIT = 32
};

static uint64_t logged_gpus; /* a bit for each device */

static void add_if_known(struct text *line, const char *field, int value)
{
    if (value != IDENTITY_UNKNOWN) {
        record_add_number(line, field, value);
    } else {
        record_add_string(line, field, NULL);
    }
}

void identity_add_fields(struct text *line, const struct identity *identity)
{
    record_add_number(line, "rank", identity->rank);
    record_add_string(line, "rank_source", identity->rank_source);
    add_if_known(line, "world_size", identity->world_size);
    add_if_known(line, "local_rank", identity->local_rank);
    record_add_number(line, "attempt", (int64_t)identity->requeues + identity->restarts);
    record_add_number(line, "requeues", identity->requeues);
    add_if_known(line, "master_port", identity->master_port);
    record_add_string(line, "launch_id", identity->launch_id[0] ? identity->launch_id : NULL);
}

void identity_add_ancestry(struct text *line)
{
    struct text space = TEXT_OF_SIZE(IDENTITY_NAME_SIZE);
    add_pid_space(&space);
    struct process_status status = {0};
    bool is_known = process_status_of(getpid(), &status);
    record_add_string(line, "pid_space", is_known && space.length > 0 ? space.bytes : NULL);
    record_add_number(line, "start_ticks", (int64_t)status.start_ticks);
    text_add(line, ",\"ancestors\":[");
    for (int i = 0; i < ANCESTOR_LIMIT && is_known && status.parent > 0; i++) {
        text_add(line, "%s%d", i > 0 ? "," : "", status.parent);
        is_known = process_status_of(status.parent, &status);
    }
    text_add(line, "]");
}

struct search {
    pid_t pid;
    bool is_found;
};

/* The kernel hands the list out in whole lines. */
static void search_mappings(void *data)
{
    static const char LIBRARY[] = "/libguard.so";
    struct search *search = data;
    char lines[PATH_MAX];
    snprintf(lines, sizeof(lines), "/proc/%d/maps", search->pid);
    int file = open(lines, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return;
    }
    for (ssize_t length; !search->is_found && (length = read(file, lines, sizeof(lines))) > 0;) {
        search->is_found = memmem(lines, (size_t)length, LIBRARY, strlen(LIBRARY)) != NULL;
    }
    close(file);
}

static bool has_guard_loaded(pid_t pid)
{
    struct search search = {.pid = pid};
    with_own_descriptors(search_mappings, &search);
    return search.is_found;
}

/* With LD_PRELOAD alone, a launch is all that descends from the first process that was given it. */
static void name_first_guarded_ancestor(struct text *name)
{
    pid_t first = getpid();
    struct process_status status = {0};
    while (process_status_of(first, &status) && has_guard_loaded(status.parent)) {
        first = status.parent;
    }
    struct text space = TEXT_OF_SIZE(IDENTITY_NAME_SIZE);
    add_pid_space(&space);
    uint64_t key =
        hash_mix(hash_mix(hash_string(0, space.bytes), (uint64_t)first), status.start_ticks);
    text_add(name, "%016" PRIx64, key);
}

void identity_add_launch(struct text *line)
{
    struct text name = TEXT_OF_SIZE(IDENTITY_NAME_SIZE);
    const char *launch = getenv(LAUNCH_VARIABLE);
    /* An empty name comes from an interactive shell, whose commands share the run's. */
    if (launch != NULL ? launch[0] == '\0' : option_from_environment(OPTION_RUN) == NULL) {
        name_first_guarded_ancestor(&name);
        launch = name.bytes;
    }
    record_add_string(line, "launch", launch);
}

static bool is_new_gpu(int device)
{
    return vitals.gpus[device].is_known && (logged_gpus >> device & 1) == 0;
}

/* As nvidia-smi prints it. */
static void add_uuid(struct text *line, const unsigned char *bytes)
{
    static const int GROUP_SIZES[] = {4, 2, 2, 2, 6};
    text_add(line, ",\"uuid\":\"GPU");
    for (size_t group = 0; group < COUNT_OF(GROUP_SIZES); group++) {
        text_add(line, "-");
        for (int i = 0; i < GROUP_SIZES[group]; i++) {
            text_add(line, "%02x", *bytes++);
        }
    }
    text_add(line, "\"");
}

void identity_log_gpus(void)
{
    for (int device = 0; device < VITALS_MAX_GPUS; device++) {
        if (is_new_gpu(device)) {
            logged_gpus |= UINT64_C(1) << device;
            struct text line = record_begin("gpu");
            record_add_number(&line, "device", device);
            add_uuid(&line, vitals.gpus[device].uuid);
            record_add_number(&line, "memory", (int64_t)vitals.gpus[device].capacity);
            record_end_as(&line, LOG_ESSENTIAL);
        }
    }
}

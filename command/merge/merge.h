/* Reads a folder of logs into one list of findings, one of processes and one of jobs. */
#ifndef GUARD_MERGE_H
#define GUARD_MERGE_H

#include "command/logs/fields.h"
#include "command/logs/log_paths.h"

enum {
    /* It then depends on whether the job still runs. */
    DEFAULT_HANG_SECONDS = -1
};

struct merged {
    json_t *findings;  /* the gravest first, then origins before their echoes, then by rank */
    json_t *processes; /* by rank */
    json_t *jobs;
    json_t *older_runs;    /* left out, the newest first, each with run, started and has_errors */
    const json_t *verdict; /* one of the findings, or NULL */
    char **paths;          /* the names by which the processes' logs are read */
    uint64_t totals[SEVERITY_COUNT];
    bool is_incomplete; /* something could not be read, and a message has said what */
};

/* Which of the logs count. Zeroed, it stands for the newest run. */
struct choice {
    const char *run; /* if given, logs with another name are not read */
    bool wants_every_run;
    /* If given, the jobs count of which it claims a process. */
    bool (*claims)(const json_t *process, const char *path, const void *context);
    const void *context;
};

void merge_logs(const struct log_paths *paths, struct choice choice, int64_t hang_seconds,
                struct merged *merged);

/* Only the processes, of every run or of those with that name, as each one's own log has it. */
void list_processes(const char *folder, const char *run, struct merged *merged);

void merged_free(struct merged *merged);

#endif

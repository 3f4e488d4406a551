#include "command/merge/merge.h"

#include "command/causes/agreement.h"
#include "command/causes/consequences.h"
#include "command/causes/echoes.h"
#include "command/causes/excuses.h"
#include "command/causes/replicas.h"
#include "command/causes/shared_spikes.h"
#include "command/causes/stalls.h"
#include "command/merge/folding.h"
#include "command/merge/read_folder.h"
#include "command/merge/silencing.h"
#include "command/merge/verdict.h"
#include "command/ranks/jobs.h"
#include "command/ranks/joined_communicators.h"
#include "command/ranks/liveness.h"
#include "command/ranks/runs.h"

enum {
    /* PyTorch's own time limit for a collective. A job that outlasts it has chosen a longer one. */
    ENDED_HANG_SECONDS = 600,
    RUNNING_HANG_SECONDS = 3600
};

static void list_folder(const struct folder *folder, struct merged *merged)
{
    merged->processes = json_array();
    merged->paths = (char **)heap_allocate(folder->processes.count * sizeof(char *));
    for (size_t i = 0; i < folder->processes.count; i++) {
        merged->is_incomplete = merged->is_incomplete || !folder->processes.items[i]->is_sound;
        merged->paths[i] = heap_copy_string(folder->processes.items[i]->path);
        json_array_append(merged->processes, folder->processes.items[i]->record);
    }
}

/* What is wrong with the logs of another run is no flaw of this one. */
static struct folder read_chosen_jobs(const struct log_paths *paths, struct choice choice,
                                      struct merged *merged)
{
    *merged = (struct merged){.jobs = json_array()};
    struct folder folder = folder_read(paths, choice.run, &merged->is_incomplete);
    struct folder rest = {0};
    join_communicators(&folder);
    find_jobs(&folder);
    merged->older_runs = keep_chosen_jobs(&folder, choice, &rest);
    folder_close(&rest);
    list_folder(&folder, merged);
    return folder;
}

static void join_ranks(struct folder *folder)
{
    for (size_t i = 0; i < folder->processes.count; i++) {
        struct process *process = folder->processes.items[i];
        for (size_t j = 0; j < json_array_size(process->findings); j++) {
            folder_add_entry(folder, json_array_get(process->findings, j), process);
        }
    }
    settle_remote_states(folder);
    for (size_t i = 0; i < folder->jobs.count; i++) {
        find_orders_to_stop(folder->jobs.items[i]);
    }
    trace_echoes(folder);
    fold_shared_spikes(folder);
    for (size_t i = 0; i < folder->communicators.count; i++) {
        check_agreement(folder, folder->communicators.items[i]);
    }
    check_replicas(folder);
    for (size_t i = 0; i < folder->jobs.count; i++) {
        check_stalls(folder, folder->jobs.items[i]);
    }
}

static void describe_process(const struct process *process)
{
    static const char *const ROLES[] = {"rank", "launcher", "worker"};
    json_object_set_new(process->record, "job", json_integer((json_int_t)process->job->number));
    json_object_set_new(process->record, "role", json_string(ROLES[process->role]));
    json_object_set_new(process->record, "state", json_string(state_name(process->state)));
}

void merge_logs(const struct log_paths *paths, struct choice choice, int64_t hang_seconds,
                struct merged *merged)
{
    struct folder folder = read_chosen_jobs(paths, choice, merged);
    bool is_given = hang_seconds != DEFAULT_HANG_SECONDS;
    folder.running_patience =
        (is_given ? hang_seconds : RUNNING_HANG_SECONDS) * MILLISECONDS_PER_SECOND;
    folder.ended_patience =
        (is_given ? hang_seconds : ENDED_HANG_SECONDS) * MILLISECONDS_PER_SECOND;
    join_ranks(&folder);
    silence_findings(&folder);
    find_consequences(&folder);
    for (size_t i = 0; i < folder.processes.count; i++) {
        describe_process(folder.processes.items[i]);
    }
    for (size_t i = 0; i < folder.jobs.count; i++) {
        json_array_append_new(merged->jobs, describe_job(folder.jobs.items[i]));
    }
    merged->findings = fold_findings(&folder);
    merged->verdict = choose_verdict(merged->findings, merged->jobs);
    for (size_t i = 0; i < json_array_size(merged->findings); i++) {
        const json_t *finding = json_array_get(merged->findings, i);
        merged->totals[severity_of(finding)] += !has_field(finding, "folded_under");
    }
    folder_close(&folder);
}

void list_processes(const char *path, const char *run, struct merged *merged)
{
    struct log_paths paths = {0};
    log_paths_add(&paths, path);
    *merged = (struct merged){0};
    struct folder folder = folder_read(&paths, run, &merged->is_incomplete);
    list_folder(&folder, merged);
    folder_close(&folder);
    log_paths_free(&paths);
}

void merged_free(struct merged *merged)
{
    for (size_t i = 0; i < json_array_size(merged->processes); i++) {
        heap_free(merged->paths[i]);
    }
    heap_free((void *)merged->paths);
    json_decref(merged->findings);
    json_decref(merged->processes);
    json_decref(merged->jobs);
    json_decref(merged->older_runs);
}

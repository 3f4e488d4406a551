#include "command/supervise/outcome.h"

#include <errno.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "command/logs/log_source.h"
#include "command/merge/merge.h"
#include "command/shell/fail_on.h"
#include "command/text/print_report.h"
#include "common/base/heap.h"
#include "common/base/message.h"
#include "common/base/options.h"
#include "common/system/system.h"
#include "report/identity.h"
#include "report/text/render.h"

#define CANNOT_VOUCH "--error-exitcode cannot vouch for this run: "

enum {
    /* By how much a file server's clock may be behind. */
    CLOCK_SLACK_SECONDS = 300
};

static struct scoreboard *open_scoreboard(const char *name)
{
    int segment = shmget(IPC_PRIVATE, sizeof(struct scoreboard), S_IRUSR | S_IWUSR);
    struct scoreboard *board = segment >= 0 ? shmat(segment, NULL, 0) : NULL;
    if (board == NULL || (intptr_t)board == -1) {
        message("no shared memory (%s), so --error-exitcode goes by the logs alone",
                strerror(errno));
        board = HEAP_NEW(struct scoreboard);
    }
    /* Linux lets others attach it until its last user has gone. */
    shmctl(segment, IPC_RMID, NULL);
    snprintf(board->name, sizeof(board->name), "%s" SEGMENT_MARK "%d", name, segment);
    return board;
}

/* A job that never uses CUDA leaves no folder. */
static void add_logs(struct log_paths *paths, const char *folder)
{
    struct stat status;
    if (stat(folder, &status) == 0 && S_ISDIR(status.st_mode)) {
        log_paths_add(paths, folder);
    }
}

/* A process that has lost the guard's variables logs to the default folder. */
static void add_usual_logs(struct log_paths *paths)
{
    add_logs(paths, option_from_environment(OPTION_DIR));
    add_logs(paths, OPTIONS[OPTION_DIR].default_value);
}

static void note_own_process(struct launch *launch)
{
    struct text space = TEXT_IN(launch->pid_space);
    add_pid_space(&space);
    struct process_status status = {0};
    process_status_of(getpid(), &status);
    launch->start_ticks = status.start_ticks;
}

struct launch launch_begin(const char *name)
{
    struct launch launch = {.board = open_scoreboard(name)};
    const char *outer = getenv(LAUNCH_VARIABLE);
    outer = outer != NULL ? outer : name;
    size_t size = strlen(outer) + sizeof(LAUNCH_SEPARATOR) + LAUNCH_NAME_SIZE;
    struct text launches = text_in(heap_allocate(size), size);
    text_add(&launches, "%s" LAUNCH_SEPARATOR "%s", outer, launch.board->name);
    setenv(LAUNCH_VARIABLE, launches.bytes, 1);
    heap_free(launches.bytes);
    launch.earlier_logs.since = time(NULL) - CLOCK_SLACK_SECONDS;
    add_usual_logs(&launch.earlier_logs);
    note_own_process(&launch);
    return launch;
}

static struct log_paths logs_written_since(const struct launch *launch)
{
    const struct scoreboard *board = launch->board;
    struct log_paths paths = {.unwanted = &launch->earlier_logs,
                              .since = launch->earlier_logs.since};
    add_usual_logs(&paths);
    const char *end = board->folders + min_u64(board->folders_size, sizeof(board->folders) - 1);
    for (const char *folder = board->folders; folder < end; folder += strlen(folder) + 1) {
        add_logs(&paths, folder);
    }
    /* The job may write files of its own there, under any name. */
    for (size_t i = 0; i < paths.files.count; i++) {
        paths.files.items[i]->may_be_foreign = true;
    }
    return paths;
}

static bool bears_name_of(const json_t *process, const struct launch *launch)
{
    return strstr(string_field(process, "launch"), launch->board->name) != NULL;
}

static bool is_descendant(const json_t *process, const struct launch *launch)
{
    const json_t *ancestors = json_object_get(process, "ancestors");
    bool has_own_pid = false;
    for (size_t i = 0; i < json_array_size(ancestors); i++) {
        has_own_pid |= number_at(ancestors, i) == getpid();
    }
    return has_own_pid && strcmp(string_field(process, "pid_space"), launch->pid_space) == 0 &&
           (uint64_t)number_field(process, "start_ticks") >= launch->start_ticks;
}

/* A launcher may have been told to forward the run's name, and not the launch's. */
static bool is_of_launch(const json_t *process, const char *path, const void *context)
{
    const struct launch *launch = context;
    if (is_descendant(process, launch)) {
        return true;
    }
    if (string_field(process, "launch")[0] != '\0') {
        return bears_name_of(process, launch);
    }
    return strcmp(string_field(process, "run"), option_from_environment(OPTION_RUN)) == 0 &&
           !log_paths_hold(&launch->earlier_logs, path);
}

static bool is_rank(const json_t *process)
{
    return strcmp(string_field(process, "role"), "rank") == 0 &&
           string_field(process, "rank_source")[0] != '\0';
}

/* One that torchrun or DeepSpeed started on this node knows which ranks are its neighbours. */
static bool may_share_launch_with(const json_t *process, json_int_t rank,
                                  const struct launch *launch)
{
    json_int_t place = rank - number_field(process, "rank") + number_field(process, "local_rank");
    json_int_t local_size = number_field(process, "local_size");
    return local_size == 0 || !is_descendant(process, launch) || (place >= 0 && place < local_size);
}

/* Where each task or each node has a "guard run", none of them answers for the others' ranks. */
static bool answers_for(const struct merged *merged, size_t job, const json_t *ranks,
                        const struct launch *launch)
{
    if (identity_now((struct membership){0}).world_size > 1) {
        return false;
    }
    for (size_t i = 0; i < json_array_size(merged->processes); i++) {
        const json_t *process = json_array_get(merged->processes, i);
        bool is_own = (size_t)number_field(process, "job") == job && is_rank(process) &&
                      is_of_launch(process, merged->paths[i], launch);
        for (size_t j = 0; is_own && j < json_array_size(ranks); j++) {
            if (may_share_launch_with(process, number_at(ranks, j), launch)) {
                return true;
            }
        }
    }
    return false;
}

static bool has_all_ranks(const struct merged *merged, const struct launch *launch)
{
    bool has_all = true;
    for (size_t i = 0; i < json_array_size(merged->jobs); i++) {
        const json_t *job = json_array_get(merged->jobs, i);
        const json_t *unguarded = json_object_get(job, "unguarded_ranks");
        if (json_array_size(unguarded) > 0) {
            char storage[RENDERED_SUMMARY_SIZE];
            struct text census = TEXT_IN(storage);
            add_census(&census, job);
            message(CANNOT_VOUCH "%s", storage);
            has_all = has_all && !answers_for(merged, i, unguarded, launch);
        }
    }
    return has_all;
}

/* A process by itself needs no log, but only the logs show whether ranks agree. */
static bool has_whole_logs(const struct merged *merged, const struct launch *launch)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(merged->processes); i++) {
        const json_t *process = json_array_get(merged->processes, i);
        if (string_field(process, "gave_up")[0] != '\0') {
            message(CANNOT_VOUCH "the guard stopped early in rank %lld",
                    (long long)number_field(process, "rank"));
            return false;
        }
        count += bears_name_of(process, launch);
    }
    const struct scoreboard *board = launch->board;
    bool lacks_logs = count < board->process_count || board->marks[MARK_LOST_LOG];
    if (lacks_logs && board->marks[MARK_SEVERAL_RANKS]) {
        message(CANNOT_VOUCH "logs were lost, so its ranks could not be compared");
        return false;
    }
    return true;
}

static bool is_on_scoreboard(const struct scoreboard *board, const char *log)
{
    uint64_t key = scoreboard_key_of(log);
    for (size_t i = 0; i < min_u64(board->process_count, SCOREBOARD_LOG_LIMIT); i++) {
        if (board->logs[i] == key) {
            return true;
        }
    }
    return false;
}

/* A healthy job may kill those of its processes that are no ranks. */
static bool may_hide_error(const json_t *process)
{
    return has_cut_log(process) || (is_rank(process) && lacks_ending(process));
}

/* A process that is not on the scoreboard has only its log to tell of an error. */
static bool has_heard_from_all(const struct merged *merged, const struct log_paths *paths,
                               const struct launch *launch)
{
    if (merged->is_incomplete) {
        message(CANNOT_VOUCH "some logs could not be read");
        return false;
    }
    for (size_t i = 0; i < json_array_size(merged->processes); i++) {
        const json_t *process = json_array_get(merged->processes, i);
        const char *log = merged->paths[i];
        if (may_hide_error(process) && is_of_launch(process, log, launch) &&
            !is_on_scoreboard(launch->board, log)) {
            message(CANNOT_VOUCH "the log of rank %lld has no ending: %s",
                    (long long)number_field(process, "rank"), log);
            return false;
        }
    }
    for (size_t i = 0; i < paths->files.count; i++) {
        const char *log = paths->files.items[i]->path;
        if (is_stub_of_log(log) && !is_on_scoreboard(launch->board, log)) {
            message(CANNOT_VOUCH "a process could not write its log: %s", log);
            return false;
        }
    }
    return true;
}

enum status launch_outcome(struct launch *launch, enum severity fail_on)
{
    struct log_paths paths = logs_written_since(launch);
    struct merged merged;
    struct choice choice = {.claims = is_of_launch, .context = launch};
    merge_logs(&paths, choice, DEFAULT_HANG_SECONDS, &merged);
    if (json_array_size(merged.processes) == 0 && launch->board->process_count == 0) {
        message("no process of this run left a log, so --error-exitcode had nothing to go by");
    }
    enum status status = STATUS_ERRORS_FOUND;
    const uint64_t marked[SEVERITY_COUNT] = {
        [SEVERITY_ERROR] = launch->board->marks[MARK_ERROR],
        [SEVERITY_WARNING] = launch->board->marks[MARK_WARNING],
    };
    if (!has_failing_finding(merged.totals, fail_on) && !has_failing_finding(marked, fail_on)) {
        bool is_whole = has_all_ranks(&merged, launch) && has_whole_logs(&merged, launch) &&
                        has_heard_from_all(&merged, &paths, launch);
        status = is_whole ? STATUS_CLEAN : STATUS_TROUBLE;
    }
    merged_free(&merged);
    log_paths_free(&paths);
    log_paths_free(&launch->earlier_logs);
    return status;
}

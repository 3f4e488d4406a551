#include "command/ranks/runs.h"

#include "report/log/scoreboard.h"
#include "report/records/pulse.h"

/* Jobs of one run lead to its newest job, which stands for it. They go by the jobs' numbers. */
struct standing {
    size_t newer;
    bool is_kept;
    int64_t start; /* of the whole run, in milliseconds */
    int64_t end;
    json_t *summary;
};

uint64_t launch_key_of(const struct process *process)
{
    const char *launch = string_field(process->record, "launch");
    char outermost[LAUNCH_NAME_SIZE];
    snprintf(outermost, sizeof(outermost), "%.*s", (int)strcspn(launch, LAUNCH_SEPARATOR), launch);
    return hash_field(hash_string(0, outermost), process->record, "run");
}

static size_t run_of(struct standing *standings, size_t job)
{
    while (standings[job].newer != job) {
        standings[job].newer = standings[standings[job].newer].newer;
        job = standings[job].newer;
    }
    return job;
}

static void join(struct standing *standings, const struct job *a, const struct job *b)
{
    size_t first = run_of(standings, a->number);
    size_t second = run_of(standings, b->number);
    standings[min_u64(first, second)].newer = max_u64(first, second);
}

static void join_by_launch(const struct folder *folder, struct standing *standings)
{
    struct table jobs_by_launch = {0};
    for (size_t i = 0; i < folder->processes.count; i++) {
        const struct process *process = folder->processes.items[i];
        uint64_t key = launch_key_of(process);
        const struct job *known = table_get(&jobs_by_launch, key);
        join(standings, process->job, known != NULL ? known : process->job);
        table_put(&jobs_by_launch, key, process->job);
    }
    table_free(&jobs_by_launch);
}

/* A requeue keeps SLURM's job id, which comes first, and may change everything else. */
static bool is_later_attempt(const struct job *later, const struct job *earlier)
{
    const json_t *a = later->ranks.items[0]->record;
    const json_t *b = earlier->ranks.items[0]->record;
    const char *id = string_field(a, "launch_id");
    const char *earlier_id = string_field(b, "launch_id");
    size_t length = strcspn(id, ".");
    return number_field(a, "attempt") > number_field(b, "attempt") &&
           strcspn(earlier_id, ".") == length && strncmp(id, earlier_id, length) == 0;
}

/* A restart stays within its launch, where the log names one. */
static bool may_continue_another_launch(const struct job *job)
{
    const json_t *record = job->ranks.items[0]->record;
    return number_field(record, "requeues") > 0 ||
           (number_field(record, "attempt") > 0 && string_field(record, "launch")[0] == '\0');
}

static void join_by_attempt(const struct folder *folder, struct standing *standings)
{
    struct job *const *jobs = folder->jobs.items;
    for (size_t i = 0; i < folder->jobs.count; i++) {
        for (size_t j = may_continue_another_launch(jobs[i]) ? i : 0; j-- > 0;) {
            if (is_later_attempt(jobs[i], jobs[j])) {
                join(standings, jobs[i], jobs[j]);
                break;
            }
        }
    }
}

static void add_to_summary(struct standing *run, const struct process *process)
{
    if (run->summary == NULL) {
        run->summary = json_pack("{s:s,s:I}", "run", string_field(process->record, "run"),
                                 "started", number_field(process->record, "started"));
    }
    for (size_t i = 0; i < json_array_size(process->findings); i++) {
        if (severity_of(json_array_get(process->findings, i)) == SEVERITY_ERROR) {
            json_object_set_new(run->summary, "has_errors", json_true());
        }
    }
}

static int64_t end_of(const struct process *process)
{
    int64_t last_pulse = last_seen(process, "time_ms");
    if (is_alive(process)) {
        return INT64_MAX;
    }
    /* On another host, it may have gone on since. */
    if (process->state == STATE_UNKNOWN && last_pulse != 0) {
        return last_pulse + LONGEST_PULSE_GAP_MILLISECONDS;
    }
    return last_pulse;
}

static void find_spans(const struct folder *folder, struct standing *standings)
{
    for (size_t i = 0; i < folder->processes.count; i++) {
        const struct process *process = folder->processes.items[i];
        struct standing *run = &standings[run_of(standings, process->job->number)];
        run->start = (int64_t)min_u64(run->start, process->started / MICROSECONDS_PER_MILLISECOND);
        run->end = (int64_t)max_u64(run->end, end_of(process));
    }
}

/* Runs side by side, as in a sweep, are judged together. */
static json_t *mark_newest_run(const struct folder *folder, struct standing *standings)
{
    join_by_launch(folder, standings);
    join_by_attempt(folder, standings);
    find_spans(folder, standings);
    for (size_t i = 0; i < folder->processes.count; i++) {
        const struct process *process = folder->processes.items[i];
        size_t newest = folder->jobs.count - 1;
        size_t run = run_of(standings, process->job->number);
        bool is_older = run != newest && standings[run].end <= standings[newest].start;
        standings[process->job->number].is_kept = !is_older;
        if (is_older) {
            add_to_summary(&standings[run], process);
        }
    }
    json_t *older = json_array();
    for (size_t i = folder->jobs.count; i-- > 0;) {
        if (standings[i].summary != NULL) {
            json_array_append_new(older, standings[i].summary);
        }
    }
    return older;
}

static void mark_claimed_jobs(const struct folder *folder, struct standing *standings,
                              struct choice choice)
{
    for (size_t i = 0; i < folder->processes.count; i++) {
        const struct process *process = folder->processes.items[i];
        if (choice.claims(process->record, process->path, choice.context)) {
            standings[process->job->number].is_kept = true;
        }
    }
}

static struct folder split_off_unmarked(struct folder *folder, const struct standing *standings)
{
    struct folder kept = {0};
    struct folder dropped = {0};
    for (size_t i = 0; i < folder->processes.count; i++) {
        struct process *process = folder->processes.items[i];
        struct folder *home = standings[process->job->number].is_kept ? &kept : &dropped;
        APPEND(home->processes, process);
    }
    for (size_t i = 0; i < folder->communicators.count; i++) {
        struct joined_communicator *joined = folder->communicators.items[i];
        const struct job *job = joined->members.items[0]->process->job;
        struct folder *home = standings[job->number].is_kept ? &kept : &dropped;
        APPEND(home->communicators, joined);
    }
    for (size_t i = 0; i < folder->jobs.count; i++) {
        struct folder *home = standings[i].is_kept ? &kept : &dropped;
        folder->jobs.items[i]->number = home->jobs.count;
        APPEND(home->jobs, folder->jobs.items[i]);
    }
    folder->processes.count = folder->communicators.count = folder->jobs.count = 0;
    folder_free(folder);
    *folder = kept;
    return dropped;
}

json_t *keep_chosen_jobs(struct folder *folder, struct choice choice, struct folder *rest)
{
    if (choice.wants_every_run) {
        return NULL;
    }
    struct standing *standings = heap_allocate(folder->jobs.count * sizeof(*standings));
    for (size_t i = 0; i < folder->jobs.count; i++) {
        standings[i] = (struct standing){.newer = i, .start = INT64_MAX};
    }
    json_t *older = NULL;
    if (choice.claims != NULL) {
        mark_claimed_jobs(folder, standings, choice);
    } else {
        older = mark_newest_run(folder, standings);
    }
    *rest = split_off_unmarked(folder, standings);
    heap_free(standings);
    return older;
}

#include "command/ranks/jobs.h"

#include "command/ranks/process_roles.h"
#include "command/ranks/runs.h"
#include "report/identity.h"

enum {
    LARGEST_WORLD = 1 << 20
};

/* Sharing a communicator proves that processes are of one job. The rest goes by their variables. */
static struct process *chief_of(struct process *process)
{
    while (process->partner != NULL) {
        if (process->partner->partner != NULL) {
            process->partner = process->partner->partner;
        }
        process = process->partner;
    }
    return process;
}

static void join_partners(const struct joined_communicator *joined)
{
    for (size_t i = 1; i < joined->members.count; i++) {
        struct process *a = chief_of(joined->members.items[0]->process);
        struct process *b = chief_of(joined->members.items[i]->process);
        if (a != b) {
            b->partner = a;
        }
    }
}

static int certainty_of(const struct process *process)
{
    return has_company(process) ? 2 : was_given_rank(process);
}

/* Partners together, and those whose place is surest first. */
static int compare_for_placing(const void *left, const void *right)
{
    struct process *a = *(struct process *const *)left;
    struct process *b = *(struct process *const *)right;
    const struct process *chief_a = chief_of(a);
    const struct process *chief_b = chief_of(b);
    if (chief_a == chief_b) {
        return COMPARE(a->rank, b->rank);
    }
    return IN_TURN(COMPARE(certainty_of(b), certainty_of(a)),
                   COMPARE(chief_a->started, chief_b->started),
                   COMPARE((uintptr_t)chief_a, (uintptr_t)chief_b));
}

/* "guard run" makes one up for itself, so under srun each task has its own. */
static bool is_made_up(const char *run)
{
    int length = 0;
    sscanf(run, "%*[0-9].%*9[0-9]-%*[0-9]%n", &length);
    return length > 0 && run[length] == '\0';
}

static bool have_same(const struct process *a, const struct process *b, const char *field)
{
    return field_is(a->record, field, string_field(b->record, field)) &&
           number_field(a->record, field) == number_field(b->record, field);
}

static bool may_have_same(const struct process *a, const struct process *b, const char *field)
{
    return number_field(a->record, field) == 0 || number_field(b->record, field) == 0 ||
           have_same(a, b, field);
}

static bool may_be_together(const struct process *a, const struct process *b)
{
    return have_same(a, b, "attempt") && have_same(a, b, "requeues") &&
           have_same(a, b, "launch_id") && may_have_same(a, b, "master_port") &&
           may_have_same(a, b, "world_size") &&
           (have_same(a, b, "run") || (is_made_up(string_field(a->record, "run")) &&
                                       is_made_up(string_field(b->record, "run"))));
}

static bool has_room(const struct job *job, struct process *const *party, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!was_given_rank(party[i]) || table_get(&job->by_rank, party[i]->rank) != NULL) {
            return false;
        }
    }
    return was_given_rank(job->ranks.items[0]);
}

/* Such as a script that prepares the data before the rank's own. */
static bool is_bystander(const struct job *job, const struct process *process)
{
    const struct process *holder = table_get(&job->by_rank, process->rank);
    return holder != NULL && has_company(holder) && !has_company(process) &&
           was_given_rank(process) && have_same(holder, process, "run") &&
           have_same(holder, process, "host");
}

static uint64_t seat_of(const struct process *process, int rank)
{
    return hash_mix(launch_key_of(process), (uint64_t)rank);
}

/* A launch fills no gap in another's job if it has that job's ranks itself. */
static bool is_rival(const struct table *seats, const struct process *holder,
                     const struct process *process)
{
    return launch_key_of(holder) != launch_key_of(process) &&
           (table_get(seats, seat_of(process, holder->rank)) != NULL ||
            table_get(seats, seat_of(holder, process->rank)) != NULL);
}

/* Of the jobs that it fits, one of its own launch, and of those the one that started nearest to it.
 */
static struct job *job_for(const struct folder *folder, const struct table *seats,
                           struct process *const *party, size_t count)
{
    struct job *best = NULL;
    uint64_t least_distance = UINT64_MAX;
    for (size_t i = 0; i < folder->jobs.count; i++) {
        struct job *job = folder->jobs.items[i];
        const struct process *first = job->ranks.items[0];
        if (!(has_room(job, party, count) || is_bystander(job, party[0])) ||
            !may_be_together(first, party[0]) || is_rival(seats, first, party[0])) {
            continue;
        }
        uint64_t distance = (uint64_t)llabs(first->started - party[0]->started);
        distance += launch_key_of(first) == launch_key_of(party[0]) ? 0 : INT64_MAX;
        if (distance < least_distance) {
            least_distance = distance;
            best = job;
        }
    }
    return best;
}

static void add_rank(struct job *job, struct process *process)
{
    json_int_t size = number_field(process->record, "world_size");
    if (size > job->world_size && size <= LARGEST_WORLD) {
        job->world_size = (int)size;
    }
    APPEND(job->ranks, process);
    table_put(&job->by_rank, process->rank, process);
    /* One process may drive several ranks. */
    bool counts_gpus = field_is(process->record, "rank_source", RANK_FROM_COMMUNICATOR);
    for (size_t i = 0; counts_gpus && i < process->members.count; i++) {
        if (process->members.items[i]->size == size) {
            table_put(&job->by_rank, process->members.items[i]->rank, process);
        }
    }
}

static void place_party(struct folder *folder, const struct table *seats,
                        struct process *const *party, size_t count)
{
    struct job *job = job_for(folder, seats, party, count);
    if (job != NULL && is_bystander(job, party[0])) {
        party[0]->role = PROCESS_WORKER;
        party[0]->job = job;
        return;
    }
    if (job == NULL) {
        job = HEAP_NEW(struct job);
        APPEND(folder->jobs, job);
    }
    for (size_t i = 0; i < count; i++) {
        party[i]->job = job;
        add_rank(job, party[i]);
    }
}

static void place_ranks(struct folder *folder)
{
    process_array ranks = {0};
    struct table seats = {0};
    for (size_t i = 0; i < folder->processes.count; i++) {
        struct process *process = folder->processes.items[i];
        if (process->role == PROCESS_RANK) {
            APPEND(ranks, process);
            table_put(&seats, seat_of(process, process->rank), process);
        }
    }
    SORT(ranks, compare_for_placing);
    for (size_t start = 0, end = 0; start < ranks.count; start = end) {
        while (end < ranks.count && chief_of(ranks.items[end]) == chief_of(ranks.items[start])) {
            end++;
        }
        place_party(folder, &seats, ranks.items + start, end - start);
    }
    heap_free(ranks.items);
    table_free(&seats);
}

/* Bounded, since damaged logs can make two processes each other's ancestors. */
static void place_relative(struct folder *folder, struct process *process)
{
    const struct process *relative = process;
    for (size_t i = 0; i < folder->processes.count && relative->job == NULL; i++) {
        relative = relative->relative;
    }
    process->job = relative->job;
    if (process->job == NULL) {
        process->role = PROCESS_RANK;
        place_party(folder, &(struct table){0}, &process, 1);
    }
}

static int compare_ranks(const void *a, const void *b)
{
    return COMPARE((*(struct process *const *)a)->rank, (*(struct process *const *)b)->rank);
}

static int compare_jobs(const void *a, const void *b)
{
    return COMPARE((*(struct job *const *)a)->ranks.items[0]->started,
                   (*(struct job *const *)b)->ranks.items[0]->started);
}

void find_jobs(struct folder *folder)
{
    for (size_t i = 0; i < folder->communicators.count; i++) {
        join_partners(folder->communicators.items[i]);
    }
    find_process_roles(folder);
    place_ranks(folder);
    for (size_t i = 0; i < folder->processes.count; i++) {
        place_relative(folder, folder->processes.items[i]);
    }
    SORT(folder->jobs, compare_jobs);
    for (size_t i = 0; i < folder->jobs.count; i++) {
        folder->jobs.items[i]->number = i;
        SORT(folder->jobs.items[i]->ranks, compare_ranks);
    }
    for (size_t i = 0; i < folder->communicators.count; i++) {
        struct joined_communicator *joined = folder->communicators.items[i];
        APPEND(joined->members.items[0]->process->job->communicators, joined);
    }
}

json_t *describe_job(const struct job *job)
{
    json_t *unguarded = json_array();
    for (int rank = 0; rank < job->world_size; rank++) {
        if (table_get(&job->by_rank, rank) == NULL) {
            json_array_append_new(unguarded, json_integer(rank));
        }
    }
    json_int_t unjoined = 0;
    for (size_t i = 0; i < job->communicators.count; i++) {
        unjoined += job->communicators.items[i]->id == 0;
    }
    json_t *first = job->ranks.items[0]->record;
    return json_pack("{s:O?,s:O?,s:I,s:o?,s:I,s:o,s:I}", "run", json_object_get(first, "run"),
                     "launch_id", json_object_get(first, "launch_id"), "attempt",
                     number_field(first, "attempt"), "world_size",
                     job->world_size > 0 ? json_integer(job->world_size) : NULL, "guarded",
                     (json_int_t)job->by_rank.count, "unguarded_ranks", unguarded,
                     "unjoined_communicators", unjoined);
}

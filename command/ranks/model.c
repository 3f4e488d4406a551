#include "command/ranks/model.h"

#include <stdlib.h>

#include "common/base/heap.h"

enum {
    /* A job that runs on for longer after a signal has not taken it as an order to stop. */
    LONGEST_GRACE_MILLISECONDS = 3600 * 1000
};

const char *state_name(enum state state)
{
    static const char *const NAMES[STATE_COUNT] = {"unknown", "finished", "exited", "interrupted",
                                                   "running", "waiting",  "killed", "terminated"};
    return NAMES[state];
}

int64_t last_seen(const struct process *process, const char *field)
{
    json_int_t value = number_field(json_object_get(process->record, "last_seen"), field);
    return value > 0 && value < INT64_MAX / 2 ? value : 0;
}

bool is_gone_silently(const struct process *process)
{
    return process->state == STATE_KILLED || process->state == STATE_TERMINATED;
}

bool is_alive(const struct process *process)
{
    return process->state == STATE_RUNNING || process->state == STATE_WAITING;
}

int last_signal_of(const struct process *process)
{
    int64_t number = last_seen(process, "signal");
    return number < NSIG ? (int)number : 0;
}

/* Any signal but SIGTERM may only ask for a checkpoint or a stack. */
bool was_told_to_stop(const struct process *process)
{
    json_int_t status = number_field(process->record, "exit_status");
    int number = last_signal_of(process);
    bool is_in_grace =
        (number == SIGTERM || process->job->has_ended_on[number]) &&
        last_seen(process, "time_ms") - time_of_signal(process) < LONGEST_GRACE_MILLISECONDS;
    return status == STATUS_OF_SIGINT || status == STATUS_OF_SIGTERM ||
           process->fatal_signal != 0 || is_in_grace;
}

int64_t time_of_signal(const struct process *process)
{
    int64_t time = last_seen(process, "signal_ms");
    return time != 0 ? time : last_seen(process, "time_ms");
}

bool logs_signals(const struct process *process)
{
    return has_field(json_object_get(process->record, "last_seen"), "signal");
}

/* Containers may all have one host name. A pid space begins with the id of the kernel's boot. */
bool share_machine(const struct process *a, const struct process *b)
{
    const char *space = string_field(a->record, "pid_space");
    size_t boot_length = strcspn(space, "/");
    if (space[boot_length] == '/') {
        return strncmp(space, string_field(b->record, "pid_space"), boot_length + 1) == 0;
    }
    return field_is(a->record, "host", string_field(b->record, "host"));
}

/* The newest communicators are the likeliest to be asked for. */
struct member *member_numbered(const struct process *process, int64_t number)
{
    for (size_t i = process->members.count; i-- > 0;) {
        if (process->members.items[i]->number == number) {
            return process->members.items[i];
        }
    }
    return NULL;
}

static int compare_with_rank(const void *rank, const void *member)
{
    return COMPARE(*(const int64_t *)rank, (*(struct member *const *)member)->rank);
}

struct member *member_of_rank(const struct joined_communicator *joined, int64_t rank)
{
    struct member **found = bsearch(&rank, joined->members.items, joined->members.count,
                                    sizeof(void *), compare_with_rank);
    return found != NULL ? *found : NULL;
}

int compare_collectives(const void *a, const void *b)
{
    return COMPARE(((const struct row *)a)->sequence, ((const struct row *)b)->sequence);
}

int compare_transfers(const void *a, const void *b)
{
    const struct row *left = a;
    const struct row *right = b;
    return IN_TURN(COMPARE(left->root, right->root), COMPARE(left->call->kind, right->call->kind),
                   COMPARE(left->sequence, right->sequence));
}

static const struct row *find_row(const row_array *rows, const struct row *key,
                                  int (*compare)(const void *, const void *))
{
    return rows->count > 0 ? bsearch(key, rows->items, rows->count, sizeof(*key), compare) : NULL;
}

struct weights *weights_with_layout(const struct process *process, uint64_t layout)
{
    for (size_t i = 0; i < process->weights.count; i++) {
        if (process->weights.items[i].layout == layout) {
            return &process->weights.items[i];
        }
    }
    return NULL;
}

const struct row *collective_of(const struct member *member, uint64_t sequence)
{
    return find_row(&member->collectives, &(struct row){.sequence = sequence}, compare_collectives);
}

const struct row *transfer_of(const struct member *member, int peer, enum round_kind kind,
                              uint64_t sequence)
{
    struct call_site call = {.kind = kind};
    struct row key = {.sequence = sequence, .root = peer, .call = &call};
    return find_row(&member->transfers, &key, compare_transfers);
}

struct entry *folder_add_entry(struct folder *folder, json_t *record, struct process *process)
{
    struct entry *entry = HEAP_NEW(struct entry);
    *entry = (struct entry){json_incref(record), process, .position = folder->entries.count};
    APPEND(folder->entries, entry);
    return entry;
}

void process_free(struct process *process)
{
    for (size_t i = 0; i < process->members.count; i++) {
        struct member *member = process->members.items[i];
        heap_free(member->collectives.items);
        heap_free(member->transfers.items);
        heap_free(member->channels.items);
        heap_free(member->blocks.items);
        heap_free(member);
    }
    heap_free(process->members.items);
    for (size_t i = 0; i < process->weights.count; i++) {
        heap_free(process->weights.items[i].samples.items);
    }
    heap_free(process->weights.items);
    heap_free(process->path);
    json_decref(process->record);
    json_decref(process->findings);
    json_decref(process->bad_sends);
    heap_free(process);
}

void folder_free(struct folder *folder)
{
    for (size_t i = 0; i < folder->processes.count; i++) {
        process_free(folder->processes.items[i]);
    }
    for (size_t i = 0; i < folder->communicators.count; i++) {
        heap_free(folder->communicators.items[i]->members.items);
        heap_free(folder->communicators.items[i]);
    }
    for (size_t i = 0; i < folder->jobs.count; i++) {
        struct job *job = folder->jobs.items[i];
        heap_free(job->ranks.items);
        heap_free(job->by_rank.slots);
        heap_free(job->communicators.items);
        heap_free(job);
    }
    for (size_t i = 0; i < folder->entries.count; i++) {
        json_decref(folder->entries.items[i]->record);
        heap_free(folder->entries.items[i]);
    }
    heap_free(folder->processes.items);
    heap_free(folder->communicators.items);
    heap_free(folder->jobs.items);
    heap_free(folder->entries.items);
}

bool is_fully_counted(const member_array *members)
{
    for (size_t i = 0; i < members->count; i++) {
        const json_t *coverage = json_object_get(members->items[i]->process->record, "coverage");
        if (number_field(coverage, "graph_launches") != 0) {
            return false;
        }
    }
    return true;
}

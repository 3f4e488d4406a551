#include "command/ranks/process_roles.h"

enum {
    /* A worker may be started by a fork server, and a rank by a shell under its launcher. */
    FURTHEST_RELATIVE = 4
};

bool has_company(const struct process *process)
{
    for (size_t i = 0; i < process->members.count; i++) {
        if (process->members.items[i]->size > 1) {
            return true;
        }
    }
    return false;
}

/* A log from before the field was added has none. */
bool was_given_rank(const struct process *process)
{
    return !json_is_null(json_object_get(process->record, "rank_source"));
}

static uint64_t key_of(const struct process *neighbour, json_int_t pid)
{
    uint64_t key = hash_field(hash_mix(0, (uint64_t)pid), neighbour->record, "host");
    return hash_field(hash_field(key, neighbour->record, "pid_space"), neighbour->record, "run");
}

static struct process *nearest_ancestor(const struct process *process, const struct table *by_pid)
{
    const json_t *pids = json_object_get(process->record, "ancestors");
    for (size_t i = 0; i < min_u64(json_array_size(pids), FURTHEST_RELATIVE); i++) {
        struct process *found = table_get(by_pid, key_of(process, number_at(pids, i)));
        if (found != NULL && found != process &&
            number_field(found->record, "start_ticks") <=
                number_field(process->record, "start_ticks")) {
            return found;
        }
    }
    return NULL;
}

static bool has_inherited_rank(const struct process *child, const struct process *parent)
{
    return child->rank == parent->rank &&
           number_field(child->record, "world_size") ==
               number_field(parent->record, "world_size") &&
           field_is(child->record, "rank_source", string_field(parent->record, "rank_source"));
}

void find_process_roles(struct folder *folder)
{
    struct table by_pid = {0};
    for (size_t i = 0; i < folder->processes.count; i++) {
        struct process *process = folder->processes.items[i];
        table_put(&by_pid, key_of(process, number_field(process->record, "pid")), process);
    }
    for (size_t i = 0; i < folder->processes.count; i++) {
        struct process *child = folder->processes.items[i];
        struct process *parent = nearest_ancestor(child, &by_pid);
        if (parent == NULL) {
            continue;
        }
        if (!has_company(child) &&
            (has_company(parent) || !was_given_rank(child) || has_inherited_rank(child, parent))) {
            child->role = PROCESS_WORKER;
            child->relative = parent;
        } else if (!has_company(parent)) {
            parent->role = PROCESS_LAUNCHER;
            parent->relative = child;
        }
    }
    heap_free(by_pid.slots);
}

#include "command/merge/folding.h"

#include "command/ranks/rank_list.h"

static int standing_of(const struct entry *entry)
{
    return entry->has_echoes && entry->race == NULL ? -1
                                                    : entry->cause != NULL || entry->race != NULL;
}

static json_int_t step_of_origin(const struct entry *entry)
{
    return standing_of(entry) < 0 ? number_field(entry->record, "step") : 0;
}

/* By rank, but the origins of echoes go before the rest, the earliest first, and echoes after. */
static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = *(struct entry *const *)left;
    const struct entry *b = *(struct entry *const *)right;
    return IN_TURN(COMPARE(severity_of(a->record), severity_of(b->record)),
                   COMPARE(standing_of(a), standing_of(b)),
                   COMPARE(step_of_origin(a), step_of_origin(b)),
                   COMPARE(a->first_echo, b->first_echo),
                   COMPARE(a->process->rank, b->process->rank), COMPARE(a->position, b->position));
}

/* The message is left out, since it may hold each rank's own figures. */
static uint64_t likeness_of(const struct entry *entry)
{
    const json_t *accesses = json_object_get(entry->record, "accesses");
    uint64_t key = hash_mix(hash_mix(0, entry->process->job->number), severity_of(entry->record));
    key = hash_field(hash_field(key, entry->record, "kind"), entry->record, "phase");
    for (size_t i = 0; i < json_array_size(accesses); i++) {
        const json_t *access = json_array_get(accesses, i);
        key = hash_stack(hash_field(hash_field(key, access, "op"), access, "module"), access);
    }
    return key;
}

static struct entry *told_for(struct entry *entry)
{
    return entry->leader != NULL ? entry->leader : entry;
}

static struct entry *head_of_fault(struct entry *entry)
{
    return entry->race != NULL ? entry->race : entry;
}

/*
 * Ranks may meet the races of one fault in different orders. Gives, for a race, an earlier one of
 * another process whose fault has a race in common with its own.
 */
static struct table match_faults(const struct folder *folder)
{
    struct table matches = {0};
    struct table firsts = {0};
    for (size_t i = 0; i < folder->entries.count; i++) {
        struct entry *entry = folder->entries.items[i];
        if (!field_is(entry->record, "check", "order")) {
            continue;
        }
        struct entry *first = table_get(&firsts, likeness_of(entry));
        if (first == NULL) {
            table_put(&firsts, likeness_of(entry), entry);
        } else if (entry->race != NULL && first->process != entry->process) {
            struct entry *other = head_of_fault(first);
            bool is_later = other->position < entry->race->position;
            table_put(&matches, (uintptr_t)(is_later ? entry->race : other),
                      is_later ? other : entry->race);
        }
    }
    heap_free(firsts.slots);
    return matches;
}

/* Two findings of one process are never the same: its second of a likeness joins others' second. */
static void find_leaders(struct folder *folder)
{
    struct table leaders = {0};
    struct table uses = {0};
    struct table matches = match_faults(folder);
    for (size_t i = 0; i < folder->entries.count; i++) {
        struct entry *entry = folder->entries.items[i];
        if (entry->cause != NULL || has_field(entry->record, "ranks")) {
            continue;
        }
        uint64_t key = hash_mix(likeness_of(entry), entry->race != NULL);
        uint64_t own_key = hash_mix(key, (uintptr_t)entry->process);
        uintptr_t use = (uintptr_t)table_get(&uses, own_key) + 1;
        table_put(&uses, own_key, (void *)use);
        entry->leader = table_get(&leaders, hash_mix(key, use));
        if (entry->leader == NULL) {
            struct entry *match = table_get(&matches, (uintptr_t)entry);
            entry->leader = match != NULL ? told_for(match) : NULL;
            table_put(&leaders, hash_mix(key, use), told_for(entry));
        }
    }
    heap_free(leaders.slots);
    heap_free(uses.slots);
    heap_free(matches.slots);
}

/* In the order of the logs, so that it folds just what each process did. */
static void find_races(struct folder *folder)
{
    struct table races = {0};
    for (size_t i = 0; i < folder->entries.count; i++) {
        struct entry *entry = folder->entries.items[i];
        if (!has_field(entry->record, "fault")) {
            continue;
        }
        uint64_t key = hash_field(hash_mix(0, (uintptr_t)entry->process), entry->record, "fault");
        struct entry *race = table_get(&races, key);
        if (race != NULL &&
            severity_folds_under(severity_of(entry->record), severity_of(race->record))) {
            entry->race = race;
            race->has_echoes |= entry->has_echoes;
        } else if (field_is(entry->record, "check", "order")) {
            table_put(&races, key, entry);
        }
    }
    heap_free(races.slots);
}

static void fold_under_race(const struct entry *entry)
{
    json_t *told = told_for(entry->race)->record;
    json_object_set_new(entry->record, "folded_under",
                        json_integer((json_int_t)entry->race->position));
    if (entry->leader != NULL) {
        return;
    }
    if (!json_is_array(json_object_get(told, "folded"))) {
        json_object_set_new(told, "folded", json_array());
    }
    json_array_append_new(json_object_get(told, "folded"),
                          json_integer((json_int_t)entry->position));
}

static json_t *gpu_of(const struct entry *entry)
{
    const json_t *gpus = json_object_get(entry->process->record, "gpus");
    const json_t *device = json_object_get(entry->record, "device");
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        json_t *gpu = json_array_get(gpus, i);
        if (device != NULL ? json_equal(device, json_object_get(gpu, "device"))
                           : json_array_size(gpus) == 1) {
            return gpu;
        }
    }
    return NULL;
}

static void fill_in(const struct entry *entry)
{
    static const char *const SHARED[] = {"rank", "host", "pid", "job"};
    json_t *record = entry->record;
    for (size_t i = 0; i < COUNT_OF(SHARED); i++) {
        json_object_set(record, SHARED[i], json_object_get(entry->process->record, SHARED[i]));
    }
    const json_t *gpu = gpu_of(entry);
    json_object_set(record, "device", json_object_get(gpu, "device"));
    json_object_set(record, "gpu", gpu != NULL ? json_object_get(gpu, "uuid") : json_null());
    json_object_del(record, "origin_key");
    json_object_del(record, "arrival");
    json_object_del(record, "fault");
    if (!has_field(record, "ranks")) {
        rank_list_add(record, "ranks", entry->process->rank);
    }
    if (entry->leader != NULL) {
        json_object_set_new(record, "same_as", json_integer((json_int_t)entry->leader->position));
        rank_list_add(entry->leader->record, "ranks", entry->process->rank);
    }
    if (entry->cause != NULL) {
        json_object_set_new(record, "echo_of", json_integer((json_int_t)entry->cause->position));
        rank_list_add(told_for(entry->cause)->record, "echo_ranks", entry->process->rank);
    }
    if (entry->cause != NULL && entry->cause->race != NULL) {
        rank_list_add(told_for(entry->cause->race)->record, "echo_ranks", entry->process->rank);
    }
    if (entry->race != NULL) {
        fold_under_race(entry);
    }
}

json_t *fold_findings(struct folder *folder)
{
    json_t *findings = json_array();
    find_races(folder);
    SORT(folder->entries, compare_entries);
    for (size_t i = 0; i < folder->entries.count; i++) {
        folder->entries.items[i]->position = i;
    }
    find_leaders(folder);
    for (size_t i = 0; i < folder->entries.count; i++) {
        fill_in(folder->entries.items[i]);
    }
    for (size_t i = 0; i < folder->entries.count; i++) {
        json_t *record = folder->entries.items[i]->record;
        rank_list_tidy(json_object_get(record, "ranks"));
        rank_list_tidy(json_object_get(record, "echo_ranks"));
        json_array_append(findings, record);
    }
    return findings;
}

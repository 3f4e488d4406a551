#include "command/ranks/packed_runs.h"

#include <pthread.h>

static struct round_name round_in(const json_t *record, const char *field)
{
    const json_t *round = json_object_get(record, field);
    return (struct round_name){(uint32_t)number_at(round, AT_COMMUNICATOR),
                               (int)number_at(round, AT_PEER),
                               (uint64_t)number_at(round, AT_SEQUENCE)};
}

static json_t *round_as_json(struct round_name round)
{
    return json_pack("[I,i,I]", (json_int_t)round.communicator, round.peer,
                     (json_int_t)round.sequence);
}

static uint64_t hash_scalar(uint64_t hash, const json_t *value)
{
    hash = hash_mix(hash_mix(hash, json_typeof(value)), (uint64_t)json_integer_value(value));
    return json_is_string(value) ? hash_string(hash, json_string_value(value)) : hash;
}

static uint64_t hash_record(json_t *record)
{
    uint64_t hash = hash_stack(0, record);
    const char *field = NULL;
    json_t *value = NULL;
    json_object_foreach(record, field, value)
    {
        hash = hash_scalar(hash_string(hash, field), value);
    }
    return hash;
}

static json_t *intern(json_t *value, uint64_t hash)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct table known;
    pthread_mutex_lock(&lock);
    json_t *shared = table_get(&known, hash);
    if (shared == NULL) {
        shared = json_incref(value);
        table_put(&known, hash, shared);
    }
    pthread_mutex_unlock(&lock);
    return shared;
}

static struct packed_run pack(json_t *record)
{
    static const char *const OWN[] = {"number", "first", "arrival", "last", "step", "origin_key"};
    json_t *key = json_object_get(record, "origin_key");
    struct packed_run run = {
        .first = round_in(record, "first"),
        .arrival = round_in(record, "arrival"),
        .last = (uint64_t)number_field(record, "last"),
        .step = number_field(record, "step"),
        .origin_key = key != NULL ? intern(key, hash_scalar(0, key)) : NULL,
    };
    for (size_t i = 0; i < COUNT_OF(OWN); i++) {
        json_object_del(record, OWN[i]);
    }
    run.rest = intern(record, hash_record(record));
    return run;
}

/* The array takes the records' place, as the bytes of a string, and is freed as they would be. */
void runs_pack(struct process *process)
{
    ARRAY_OF(struct packed_run) runs = {0};
    const char *number = NULL;
    json_t *record = NULL;
    json_object_foreach(process->bad_sends, number, record)
    {
        APPEND(runs, pack(record));
    }
    json_decref(process->bad_sends);
    process->bad_sends =
        json_stringn_nocheck((const char *)runs.items, runs.count * sizeof(*runs.items));
    heap_free(runs.items);
}

const struct packed_run *runs_of(const struct process *process, size_t *count)
{
    *count = json_string_length(process->bad_sends) / sizeof(struct packed_run);
    return (const struct packed_run *)json_string_value(process->bad_sends);
}

json_t *run_unpack(const struct packed_run *run)
{
    json_t *arrival = run->arrival.communicator != 0 ? round_as_json(run->arrival) : NULL;
    json_t *record =
        json_pack("{s:o,s:o*,s:I,s:I,s:O*}", "first", round_as_json(run->first), "arrival", arrival,
                  "last", (json_int_t)run->last, "step", run->step, "origin_key", run->origin_key);
    json_object_update(record, run->rest);
    return record;
}

#include "command/causes/echoes.h"

#include "command/causes/spread.h"
#include "command/ranks/packed_runs.h"

enum {
    LONGEST_RELAY = 256
};

struct tracing {
    struct folder *folder;
    struct table sources; /* by round, since thousands of ranks ask about the same one */
    struct table causes;  /* by process and origin */
};

static struct arrival arrival_in(const json_t *record, const struct process *process)
{
    const json_t *round = json_object_get(record, "arrival");
    return (struct arrival){member_numbered(process, number_at(round, AT_COMMUNICATOR)),
                            number_at(round, AT_PEER), number_at(round, AT_SEQUENCE)};
}

static bool covers(const struct packed_run *run, const struct member *sender,
                   struct arrival arrival)
{
    uint64_t sequence = (uint64_t)arrival.sequence;
    return run->first.communicator == sender->number &&
           run->first.peer == (arrival.peer == NO_PEER ? NO_PEER : arrival.member->rank) &&
           run->first.sequence <= sequence && sequence <= run->last;
}

/* A run may have clean rounds in it, so one that is known to have been bad just then is better. */
static int merit_of(const json_t *run, const struct member *sender, struct arrival arrival)
{
    const struct row *row = arrival.peer == NO_PEER ? collective_of(sender, arrival.sequence)
                                                    : transfer_of(sender, arrival.member->rank,
                                                                  ROUND_SEND, arrival.sequence);
    if (row != NULL && row->flags & ROUND_DONE &&
        !(row->flags & (ROUND_SENT_NAN | ROUND_SENT_INF))) {
        return 0;
    }
    /* Deterministic mode fills padding with NaN, which is then sent in every step. */
    if (strcmp(string_field(run, "kind"), "filled") == 0) {
        return 1;
    }
    bool is_own = json_object_get(run, "arrival") == NULL;
    bool is_at_edge = number_at(json_object_get(run, "first"), AT_SEQUENCE) == arrival.sequence ||
                      number_field(run, "last") == arrival.sequence;
    bool is_nan = strcmp(string_field(run, "value"), "NaN") == 0;
    return 2 + (is_own << 2 | is_at_edge << 1 | is_nan);
}

static struct source best_sender(struct arrival arrival)
{
    const struct joined_communicator *joined = arrival.member->joined;
    struct source best = {.round = arrival};
    int best_merit = 0;
    for (size_t i = 0; i < joined->members.count; i++) {
        struct member *sender = joined->members.items[i];
        if (arrival.peer != NO_PEER && sender->rank != arrival.peer) {
            continue;
        }
        size_t count = 0;
        const struct packed_run *runs = runs_of(sender->process, &count);
        for (size_t j = 0; j < count; j++) {
            json_t *run = covers(&runs[j], sender, arrival) ? run_unpack(&runs[j]) : NULL;
            int merit = run != NULL ? merit_of(run, sender, arrival) : 0;
            if (merit > best_merit) {
                json_decref(best.run);
                best = (struct source){json_incref(run), sender, arrival};
                best_merit = merit;
            }
            json_decref(run);
        }
    }
    return best;
}

static const struct source *source_of(struct tracing *tracing, struct arrival arrival)
{
    uint64_t key = hash_mix(hash_mix(0, (uintptr_t)arrival.member->joined), arrival.sequence);
    if (arrival.peer != NO_PEER) {
        key = hash_mix(hash_mix(key, arrival.peer), arrival.member->rank);
    }
    struct source *source = table_get(&tracing->sources, key);
    if (source == NULL) {
        source = HEAP_NEW(struct source);
        *source = best_sender(arrival);
        table_put(&tracing->sources, key, source);
    }
    return source;
}

/* Through the ranks that only passed it on. NULL if the trail is lost. */
static const struct source *first_source_of(struct tracing *tracing, struct arrival arrival)
{
    for (int hop = 0; hop < LONGEST_RELAY && arrival.member != NULL; hop++) {
        const struct source *source = source_of(tracing, arrival);
        if (source->run == NULL || json_object_get(source->run, "arrival") == NULL) {
            return source->run != NULL ? source : NULL;
        }
        arrival = arrival_in(source->run, source->member->process);
    }
    return NULL;
}

static uint64_t cause_key(const struct process *process, const json_t *record)
{
    return hash_field(hash_mix(0, (uintptr_t)process), record, "origin_key");
}

static void find_cause(struct tracing *tracing, struct entry *echo)
{
    struct arrival arrival = arrival_in(echo->record, echo->process);
    const struct source *source = first_source_of(tracing, arrival);
    if (source == NULL || json_is_true(json_object_get(source->run, "suppressed"))) {
        return;
    }
    uint64_t key = cause_key(source->member->process, source->run);
    echo->cause = table_get(&tracing->causes, key);
    if (echo->cause == NULL || severity_of(echo->cause->record) > severity_of(echo->record)) {
        echo->cause = tell_of_spread(tracing->folder, source, severity_of(echo->record));
        table_put(&tracing->causes, key, echo->cause);
    }
    if (!echo->cause->has_echoes || arrival.sequence < echo->cause->first_echo) {
        echo->cause->first_echo = arrival.sequence;
    }
    echo->cause->has_echoes = true;
}

/* Weights that go bad in one step show in the loss of the next. */
static bool explains(const struct entry *origin, const struct entry *guess)
{
    json_int_t born = number_field(origin->record, "step");
    json_int_t seen = number_field(guess->record, "step");
    return origin->process->job == guess->process->job && born > 0 && born <= seen &&
           seen - born <= 1 && severity_of(origin->record) <= severity_of(guess->record);
}

/* In watch mode a rank may lose sight of a value that went round, and meet it again as new. */
static void fold_guesses(struct folder *folder)
{
    ARRAY_OF(struct entry *) origins = {0};
    for (size_t i = 0; i < folder->entries.count; i++) {
        if (folder->entries.items[i]->has_echoes) {
            APPEND(origins, folder->entries.items[i]);
        }
    }
    for (size_t i = 0; i < folder->entries.count; i++) {
        struct entry *guess = folder->entries.items[i];
        if (!field_is(guess->record, "kind", "first-seen") || guess->has_echoes ||
            severity_of(guess->record) == SEVERITY_NOTE) {
            continue;
        }
        for (size_t j = 0; j < origins.count && guess->cause == NULL; j++) {
            guess->cause = explains(origins.items[j], guess) ? origins.items[j] : NULL;
        }
    }
    heap_free(origins.items);
}

void trace_echoes(struct folder *folder)
{
    struct tracing tracing = {.folder = folder};
    size_t count = folder->entries.count;
    for (size_t i = 0; i < count; i++) {
        struct entry *entry = folder->entries.items[i];
        uint64_t key = cause_key(entry->process, entry->record);
        const struct entry *known = table_get(&tracing.causes, key);
        if (json_object_get(entry->record, "arrival") == NULL &&
            (known == NULL || severity_of(entry->record) < severity_of(known->record))) {
            table_put(&tracing.causes, key, entry);
        }
    }
    /* The gravest first, so that one new finding serves for all. */
    for (enum severity severity = 0; severity < SEVERITY_NOTE; severity++) {
        for (size_t i = 0; i < count; i++) {
            if (severity_of(folder->entries.items[i]->record) == severity) {
                find_cause(&tracing, folder->entries.items[i]);
            }
        }
    }
    fold_guesses(folder);
    for (size_t i = 0; i < tracing.sources.capacity; i++) {
        struct source *source = tracing.sources.slots[i].value;
        json_decref(source != NULL ? source->run : NULL);
        heap_free(source);
    }
    heap_free(tracing.sources.slots);
    heap_free(tracing.causes.slots);
}

#include "command/causes/consequences.h"

#include "command/causes/deaths.h"
#include "command/causes/excuses.h"
#include "command/ranks/draft.h"

/* A process's last errors of the kinds that can end it. */
struct last_errors {
    struct entry *cause; /* a bad value, or a graph's use of freed memory */
    struct entry *fault;
    bool has_fault; /* even one that is a note */
};

static struct last_errors *errors_of(struct table *errors, const struct process *process)
{
    if (table_get(errors, (uintptr_t)process) == NULL) {
        table_put(errors, (uintptr_t)process, HEAP_NEW(struct last_errors));
    }
    return table_get(errors, (uintptr_t)process);
}

static void note_error(struct table *errors, struct entry *entry)
{
    bool is_error = severity_of(entry->record) == SEVERITY_ERROR;
    if (field_is(entry->record, "kind", DEVICE_FAULT)) {
        errors_of(errors, entry->process)->has_fault = true;
        errors_of(errors, entry->process)->fault = is_error ? entry : NULL;
    } else if (is_error && (field_is(entry->record, "check", "value") ||
                            field_is(entry->record, "kind", "freed-graph-buffer"))) {
        errors_of(errors, entry->process)->cause = entry->cause != NULL ? entry->cause : entry;
    }
}

/* NULL if the process went on, or failed for a reason that the guard did not see. */
static struct entry *fatal_error_of(const struct table *errors, const struct process *process)
{
    const struct last_errors *last = table_get(errors, (uintptr_t)process);
    if (last == NULL || last->fault != NULL) {
        return last != NULL ? last->fault : NULL;
    }
    bool has_failed_after_value =
        flag_field(json_object_get(process->record, "last_seen"), "after_bad_value") &&
        !was_told_to_stop(process);
    return last->has_fault || has_failed_after_value ? last->cause : NULL;
}

static struct entry *first_fatal_error_in(const struct table *errors, const struct job *job)
{
    for (size_t i = 0; i < job->ranks.count; i++) {
        struct entry *error = fatal_error_of(errors, job->ranks.items[i]);
        if (error != NULL) {
            return error;
        }
    }
    return NULL;
}

/* As when a watchdog aborts it. One that died at work may instead have caused the other's fault. */
static bool died_waiting(const struct process *process)
{
    return is_gone_silently(process) &&
           (has_lost_contact(process) || last_seen(process, "quiet_ms") >= SURE_WAIT_MILLISECONDS);
}

static bool blames(const struct entry *ending, const struct process *process)
{
    const json_t *ranks = json_object_get(ending->record, "ranks");
    for (size_t i = 0; i < json_array_size(ranks); i++) {
        if (number_at(ranks, i) == process->rank) {
            return true;
        }
    }
    return false;
}

/* NULL unless every rank that it blames is accounted for. */
static struct entry *cause_of_ending(const struct table *errors, const struct entry *ending)
{
    const struct job *job = ending->process->job;
    bool is_death = field_is(ending->record, "kind", "killed");
    struct entry *elsewhere = is_death ? first_fatal_error_in(errors, job) : NULL;
    struct entry *first = NULL;
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct process *process = job->ranks.items[i];
        if (!blames(ending, process)) {
            continue;
        }
        struct entry *cause = fatal_error_of(errors, process);
        cause = cause == NULL && died_waiting(process) ? elsewhere : cause;
        if (cause == NULL || (is_death && is_short_of_memory(process))) {
            return NULL;
        }
        first = first != NULL ? first : cause;
    }
    return first;
}

static void add_consequence(struct entry *cause, const struct entry *consequence)
{
    if (!has_field(cause->record, "consequences")) {
        json_object_set_new(cause->record, "consequences", json_array());
    }
    json_array_append(json_object_get(cause->record, "consequences"),
                      json_object_get(consequence->record, "message"));
}

static void make_consequence(struct entry *ending, struct entry *cause)
{
    json_object_set_new(ending->record, "severity", json_string(severity_name(SEVERITY_NOTE)));
    json_object_set(ending->record, "follows", json_object_get(cause->record, "check"));
    json_object_set_new(ending->record, "advice",
                        json_sprintf("This follows from the error on rank %d. Fix that first.",
                                     cause->process->rank));
    add_consequence(cause, ending);
}

void find_consequences(struct folder *folder)
{
    struct table errors = {0};
    for (size_t i = 0; i < folder->entries.count; i++) {
        struct entry *entry = folder->entries.items[i];
        note_error(&errors, entry);
        const struct last_errors *last = table_get(&errors, (uintptr_t)entry->process);
        if (has_field(entry->record, "follows") && last != NULL && last->cause != NULL) {
            add_consequence(last->cause, entry);
        }
    }
    for (size_t i = 0; i < folder->entries.count && errors.count > 0; i++) {
        struct entry *entry = folder->entries.items[i];
        bool is_ending = field_is(entry->record, "kind", "never-arrived") ||
                         field_is(entry->record, "kind", "killed");
        struct entry *cause = is_ending ? cause_of_ending(&errors, entry) : NULL;
        if (cause != NULL) {
            make_consequence(entry, cause);
        }
    }
    for (size_t i = 0; i < errors.capacity; i++) {
        heap_free(errors.slots[i].value);
    }
    heap_free(errors.slots);
}

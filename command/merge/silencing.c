#include "command/merge/silencing.h"

#include <fnmatch.h>

#include "common/base/options.h"
#include "common/results/suppressions.h"

/* A rule for a line or a kernel would hide a rank that was merely killed there. */
static bool silences(const char *rule, const struct entry *entry)
{
    static const char FIELD[] = "kind:";
    return strncmp(rule, FIELD, strlen(FIELD)) == 0 &&
           fnmatch(rule + strlen(FIELD), string_field(entry->record, "kind"), 0) == 0;
}

static const char *logged_rule_for(const struct entry *entry)
{
    const process_array *ranks = &entry->process->job->ranks;
    for (size_t i = 0; i < ranks->count; i++) {
        const json_t *logged = json_object_get(ranks->items[i]->record, "suppressions");
        for (size_t j = 0; j < json_array_size(logged); j++) {
            const char *rule = string_field(json_array_get(logged, j), "rule");
            if (silences(rule, entry)) {
                return rule;
            }
        }
    }
    return NULL;
}

static const char *rule_for(const struct entry *entry, const struct suppression *rules)
{
    if (!field_is(entry->record, "check", "collective")) {
        return NULL;
    }
    while (rules != NULL && !silences(rules->rule, entry)) {
        rules = rules->next;
    }
    return rules != NULL ? rules->rule : logged_rule_for(entry);
}

static void count_hit(const struct process *process, const char *rule)
{
    json_t *all = json_object_get(process->record, "suppressions");
    for (size_t i = 0; i < json_array_size(all); i++) {
        json_t *known = json_array_get(all, i);
        if (field_is(known, "rule", rule)) {
            add_to_field(known, "hits", 1);
            return;
        }
    }
    json_array_append_new(all, json_pack("{s:s,s:i}", "rule", rule, "hits", 1));
}

void silence_findings(struct folder *folder)
{
    static const struct suppression *rules;
    const char *path = option_from_environment(OPTION_SUPPRESS);
    rules = rules == NULL && path != NULL ? suppressions_read(path) : rules;
    struct entry **entries = folder->entries.items;
    for (size_t i = 0; i < folder->entries.count; i++) {
        const char *rule = rule_for(entries[i], rules);
        entries[i]->is_silenced = rule != NULL || entries[i]->is_withdrawn;
        if (rule != NULL) {
            count_hit(entries[i]->process, rule);
        }
    }
    /* The echoes of a silenced finding are their own ranks' findings, and stay. */
    for (size_t i = 0; i < folder->entries.count; i++) {
        if (entries[i]->cause != NULL && entries[i]->cause->is_silenced) {
            entries[i]->cause = NULL;
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < folder->entries.count; i++) {
        if (entries[i]->is_silenced) {
            json_decref(entries[i]->record);
            heap_free(entries[i]);
        } else {
            entries[kept++] = entries[i];
        }
    }
    folder->entries.count = kept;
}

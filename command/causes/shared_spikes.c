#include "command/causes/shared_spikes.h"

#include "common/results/finding.h"

/* A loss is a rank's own, and so are its activations. */
static int nearness_of(const struct entry *entry)
{
    return 2 * has_field(entry->record, "loss") + has_field(entry->record, "abs_max");
}

static uint64_t moment_of(const struct entry *entry)
{
    return hash_mix(hash_mix(0, entry->process->job->number),
                    (uint64_t)number_field(entry->record, "step"));
}

void fold_shared_spikes(struct folder *folder)
{
    struct table nearest = {0};
    for (size_t i = 0; i < folder->entries.count; i++) {
        struct entry *entry = folder->entries.items[i];
        const struct entry *known = table_get(&nearest, moment_of(entry));
        if (field_is(entry->record, "kind", SPIKE) &&
            (known == NULL || nearness_of(entry) > nearness_of(known))) {
            table_put(&nearest, moment_of(entry), entry);
        }
    }
    for (size_t i = 0; i < folder->entries.count; i++) {
        struct entry *entry = folder->entries.items[i];
        struct entry *origin = table_get(&nearest, moment_of(entry));
        if (field_is(entry->record, "kind", SPIKE) && nearness_of(entry) < nearness_of(origin)) {
            entry->cause = origin;
            origin->has_echoes = true;
        }
    }
    table_free(&nearest);
}

#include "report/ledger.h"

#include <stdatomic.h>

#include "common/coverage.h"
#include "common/heap.h"
#include "common/table.h"

enum {
    DISTINCT_FINDING_LIMIT = 1000
};

static struct table entries;
static struct entry *published[DISTINCT_FINDING_LIMIT];
static atomic_size_t published_count;
static atomic_size_t written_count;

struct finding *finding_open(uint64_t key)
{
    struct entry *entry = table_get(&entries, key);
    if (entry != NULL) {
        entry->count++;
        return NULL;
    }
    if (entries.count >= DISTINCT_FINDING_LIMIT) {
        coverage_add(MISSED_FINDINGS, 1);
        return NULL;
    }
    entry = HEAP_NEW(struct entry);
    entry->count = 1;
    table_put(&entries, key, entry);
    return &entry->finding;
}

uint64_t finding_scope_key(const struct scope *scope)
{
    return scope->region.is_ignored;
}

void finding_publish(struct finding *finding)
{
    published[published_count] = CONTAINER_OF(finding, struct entry, finding);
    published_count++;
}

bool ledger_has_unwritten(void)
{
    return written_count < published_count;
}

struct entry *ledger_oldest_unwritten(void)
{
    return ledger_has_unwritten() ? published[written_count] : NULL;
}

void ledger_mark_written(void)
{
    written_count++;
}

#include "reducers/findings/ledger.h"

#include <string.h>

#include <stdatomic.h>

#include "common/base/heap.h"
#include "common/containers/table.h"
#include "common/results/coverage.h"
#include "common/results/quota.h"

enum {
    /* It only bounds memory: far fewer are ever shown. Each kind has its quota beyond it. */
    ENTRIES_PER_SEVERITY = 100000
};

struct draft {
    struct finding finding;
    uint64_t key;
    uint64_t sighting; /* 0 where its places are not known */
};

static struct suppression *rules;
static struct table entries;
static struct table entries_by_sighting;
static size_t entry_counts[SEVERITY_COUNT];
static struct quota kinds;
static struct entry before_first;
static struct entry *last_published = &before_first;
READ_MOSTLY static _Atomic(struct entry *) last_written = &before_first;

void ledger_begin(struct suppression *given)
{
    rules = given;
}

bool finding_would_be_silenced(const char *kind, const struct op_label *origin)
{
    struct finding finding = {.check = "value", .kind = kind, .access_count = 1};
    finding.accesses[0] =
        (struct finding_access){.op = origin->name, .site = origin->site, .scope = origin->scope};
    return is_in_ignored_region(&finding) || suppression_for(rules, &finding) != NULL;
}

struct finding *finding_open(uint64_t key)
{
    struct entry *entry = rules != NULL ? NULL : table_get(&entries, key);
    if (entry != NULL) {
        entry->count++;
        return NULL;
    }
    struct draft *draft = HEAP_NEW(struct draft);
    draft->key = key;
    return &draft->finding;
}

struct finding *finding_open_at(uint64_t key, uint64_t places)
{
    uint64_t sighting = rules != NULL ? hash_mix(hash_mix(0, key), places) : 0;
    struct entry *entry = table_get(&entries_by_sighting, sighting);
    if (entry != NULL) {
        entry->count++;
        return NULL;
    }
    struct finding *finding = finding_open(key);
    if (finding != NULL) {
        CONTAINER_OF(finding, struct draft, finding)->sighting = sighting;
    }
    return finding;
}

static void remember_sighting(const struct draft *draft, struct entry *entry)
{
    if (draft->sighting != 0 && entries_by_sighting.count < ENTRIES_PER_SEVERITY) {
        table_put(&entries_by_sighting, draft->sighting, entry);
    }
}

/* What rules silence is told apart by variant, which also sees what no scope holds. */
uint64_t finding_scope_key(const struct scope *scope)
{
    return scope->region.is_ignored;
}

/* Everything that a rule can match. Sites and modules are interned. */
static uint64_t variant_of(const struct draft *draft)
{
    const struct finding *finding = &draft->finding;
    uint64_t variant = hash_string(draft->key, finding->kind);
    for (size_t i = 0; i < finding->access_count; i++) {
        const struct finding_access *access = &finding->accesses[i];
        variant = hash_string(variant, access->op);
        variant = hash_mix(variant, (uintptr_t)access->site);
        variant = hash_mix(variant, (uintptr_t)access->scope.module);
        variant = hash_mix(variant, module_path_of(&access->scope) != NULL);
        variant = hash_mix(variant, finding_scope_key(&access->scope));
    }
    return variant;
}

static void discard(struct finding *finding)
{
    for (size_t i = 0; i < finding->frame_count; i++) {
        summary_release(finding->frames[i]);
    }
    heap_free((void *)finding->frames);
    heap_free(finding->placement);
    heap_free(CONTAINER_OF(finding, struct draft, finding));
}

/* An op in a graph has the line of its capture, so the line of the launch is given too. */
static void add_replay(struct finding *finding)
{
    size_t count = finding->access_count;
    for (size_t i = 0; i < count && count < FINDING_MAX_ACCESSES; i++) {
        const struct finding_access *captured = &finding->accesses[i];
        if (captured->scope.replay_site != NULL) {
            finding->accesses[finding->access_count++] = (struct finding_access){
                .role = "replayed",
                .op = "the graph",
                .site = captured->scope.replay_site,
                .scope.phase = finding->accesses[count - 1].scope.phase,
                .actor = captured->actor,
                .stream_label = captured->stream_label,
            };
            return;
        }
    }
}

bool finding_is_silenced(struct finding finding)
{
    add_replay(&finding);
    return is_in_ignored_region(&finding) || suppression_for(rules, &finding) != NULL;
}

void finding_publish(struct finding *finding)
{
    INVARIANT(finding->check != NULL && finding->kind != NULL);
    add_replay(finding);
    const struct draft *draft = CONTAINER_OF(finding, struct draft, finding);
    uint64_t identity = rules != NULL ? variant_of(draft) : draft->key;
    struct entry *entry = table_get(&entries, identity);
    if (entry != NULL) {
        entry->count++;
        remember_sighting(draft, entry);
        discard(finding);
        return;
    }
    if (entry_counts[finding->severity] >= ENTRIES_PER_SEVERITY &&
        quota_used(&kinds, finding) >= FINDINGS_PER_KIND) {
        coverage_add(MISSED_FINDINGS, 1);
        discard(finding);
        return;
    }
    entry_counts[finding->severity]++;
    quota_use(&kinds, finding);
    entry = HEAP_NEW(struct entry);
    entry->finding = finding;
    entry->key = draft->key;
    entry->count = 1;
    table_put(&entries, identity, entry);
    remember_sighting(draft, entry);
    last_published->next = entry;
    last_published = entry;
}

bool ledger_has_unwritten(void)
{
    return ledger_oldest_unwritten() != NULL;
}

struct entry *ledger_oldest_unwritten(void)
{
    return atomic_load(&last_written)->next;
}

void ledger_mark_written(void)
{
    struct entry *entry = ledger_oldest_unwritten();
    discard(entry->finding);
    entry->finding = NULL;
    last_written = entry;
}

struct entry *ledger_first(void)
{
    return before_first.next;
}

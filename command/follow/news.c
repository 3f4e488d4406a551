#include "command/follow/news.h"

#include "common/base/heap.h"

/* Findings have these fields of their process. */
static uint64_t seat_of(const json_t *record)
{
    uint64_t key = hash_mix(0, (uint64_t)number_field(record, "job"));
    return hash_field(hash_mix(key, (uint64_t)number_field(record, "pid")), record, "host");
}

/* Not by the job's number, the file or the message, which may all change between two merges. */
static uint64_t likeness_of(const json_t *finding, const json_t *process)
{
    static const char *const NUMBERS[] = {"pid", "started", "started_us"};
    static const char *const NAMES[] = {"host", "check", "kind", "severity", "module"};
    uint64_t key = 0;
    for (size_t i = 0; i < COUNT_OF(NUMBERS); i++) {
        key = hash_mix(key, (uint64_t)number_field(process, NUMBERS[i]));
    }
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        key = hash_field(key, finding, NAMES[i]);
    }
    const json_t *first = json_array_get(json_object_get(finding, "accesses"), 0);
    key = hash_mix(key, (uint64_t)number_field(finding, "step"));
    return hash_stack(hash_field(key, first, "op"), first);
}

/* Findings of one process that look alike are told apart by their order. */
static uint64_t *keys_of(const struct merged *merged)
{
    struct table processes = {0};
    for (size_t i = 0; i < json_array_size(merged->processes); i++) {
        json_t *process = json_array_get(merged->processes, i);
        table_put(&processes, seat_of(process), process);
    }
    size_t count = json_array_size(merged->findings);
    uint64_t *keys = heap_allocate(count * sizeof(*keys));
    struct table uses = {0};
    for (size_t i = 0; i < count; i++) {
        const json_t *finding = json_array_get(merged->findings, i);
        uint64_t likeness = likeness_of(finding, table_get(&processes, seat_of(finding)));
        uintptr_t use = (uintptr_t)table_get(&uses, likeness) + 1;
        table_put(&uses, likeness, (void *)use);
        keys[i] = hash_mix(likeness, use);
    }
    table_free(&uses);
    table_free(&processes);
    return keys;
}

/* A lower rank that has the same finding later comes to stand for it. */
static void pass_over_new_leaders(struct news *news, const json_t *findings, const uint64_t *keys)
{
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        size_t leader = (size_t)number_field(finding, "same_as");
        if (has_field(finding, "same_as") && leader < json_array_size(findings) &&
            table_get(&news->told, keys[i]) != NULL) {
            table_put(&news->told, keys[leader], news);
        }
    }
}

static bool has_several_ranks(const struct merged *merged)
{
    return json_array_size(merged->processes) > 1 ||
           number_field(json_array_get(merged->jobs, 0), "world_size") > 1;
}

json_t *news_take(struct news *news, const struct merged *merged, bool is_last)
{
    uint64_t *keys = keys_of(merged);
    pass_over_new_leaders(news, merged->findings, keys);
    bool holds_back = !is_last && has_several_ranks(merged);
    json_t *taken = json_array();
    struct table held = {0};
    for (size_t i = 0; i < json_array_size(merged->findings); i++) {
        json_t *finding = json_array_get(merged->findings, i);
        if (is_folded(finding) || table_get(&news->told, keys[i]) != NULL) {
            continue;
        }
        if (holds_back && table_get(&news->held, keys[i]) == NULL) {
            table_put(&held, keys[i], news);
        } else {
            table_put(&news->told, keys[i], news);
            json_array_append(taken, finding);
        }
    }
    table_free(&news->held);
    news->held = held;
    heap_free(keys);
    return taken;
}

void news_free(struct news *news)
{
    table_free(&news->told);
    table_free(&news->held);
}

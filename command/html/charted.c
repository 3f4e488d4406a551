/* The charts read only some of a large job's logs. */
#include "command/html/page.h"
#include "common/base/heap.h"

enum {
    READ_PROCESSES = 32
};

/* Processes with a finding that is no race come first, gravest first, and then an even spread. */
bool *choose_processes(const struct page *page, size_t *chosen_count)
{
    const json_t *processes = page->ranks;
    size_t count = json_array_size(processes);
    bool *chosen = heap_allocate(count * sizeof(*chosen));
    for (size_t i = 0; i < json_array_size(page->groups); i++) {
        const json_t *finding = group_leader(page->groups, i);
        bool is_wanted = !is_race(finding);
        for (size_t j = 0; is_wanted && j < count && *chosen_count < READ_PROCESSES / 2; j++) {
            const json_t *process = json_array_get(processes, j);
            if (!chosen[j] && rank_of(process) == rank_of(finding) &&
                number_field(process, "pid") == number_field(finding, "pid")) {
                chosen[j] = true;
                ++*chosen_count;
            }
        }
    }
    size_t unchosen = count - *chosen_count;
    size_t wanted = min_u64(READ_PROCESSES - *chosen_count, unchosen);
    for (size_t i = 0, seen = 0; i < count; i++) {
        if (!chosen[i]) {
            chosen[i] = seen++ * wanted % unchosen < wanted;
        }
    }
    *chosen_count += wanted;
    return chosen;
}

void put_chosen_processes(const struct page *page)
{
    size_t count = json_array_size(page->ranks);
    if (page->charted_count < count) {
        put(page->out, "%zu of the %'zu processes (those with findings, and an even spread)",
            page->charted_count, count);
    } else {
        put(page->out, "all ranks");
    }
}

#include "command/html/page.h"

#include "command/logs/records.h"
#include "common/base/heap.h"

/* Should a name ever get through as markup, it could still run nothing and fetch nothing. */
#define POLICY "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"

extern const char page_style[];

static json_t *those_of_job(const json_t *records, size_t job)
{
    json_t *chosen = json_array();
    for (size_t i = 0; i < json_array_size(records); i++) {
        json_t *record = json_array_get(records, i);
        const char *role = string_field(record, "role");
        if ((size_t)number_field(record, "job") == job &&
            (role[0] == '\0' || strcmp(role, "rank") == 0)) {
            json_array_append(chosen, record);
        }
    }
    return chosen;
}

static const char **paths_of(const json_t *ranks, const struct merged *merged)
{
    const char **paths = (const char **)heap_allocate(json_array_size(ranks) * sizeof(char *));
    for (size_t i = 0, found = 0; found < json_array_size(ranks); i++) {
        if (json_array_get(merged->processes, i) == json_array_get(ranks, found)) {
            paths[found++] = merged->paths[i];
        }
    }
    return paths;
}

static void choose_job(struct page *page)
{
    const struct merged *merged = page->merged;
    page->job = merged->verdict != NULL ? (size_t)number_field(merged->verdict, "job")
                                        : json_array_size(merged->jobs) - 1;
    page->world_size = step_field(json_array_get(merged->jobs, page->job), "world_size");
    page->ranks = those_of_job(merged->processes, page->job);
    page->paths = paths_of(page->ranks, merged);
    page->findings = those_of_job(merged->findings, page->job);
}

static void lead_with_verdict(struct page *page)
{
    for (size_t i = 1; i < json_array_size(page->groups); i++) {
        if (group_leader(page->groups, i) == page->merged->verdict) {
            json_array_insert(page->groups, 0, json_array_get(page->groups, i));
            json_array_remove(page->groups, i + 1);
            return;
        }
    }
}

static void read_rank(void *context, size_t index)
{
    struct page *page = context;
    page->stretches[index] = read_stretches(page->paths[index], json_array_get(page->ranks, index));
}

/* Step 0 is a job's set-up, which is worth a column only if something went wrong in it. */
static bool has_troubled_set_up(const struct stretches *stretches)
{
    for (size_t i = 0; i < stretches->all.count; i++) {
        if (stretches->all.items[i].bad.count != 0 && stretches->all.items[i].bad.first == 0) {
            return true;
        }
    }
    return false;
}

/* A job that was resumed does not begin at 1. */
static uint32_t first_step_of(const struct page *page)
{
    uint32_t first = UINT32_MAX;
    for (size_t rank = 0; rank < json_array_size(page->ranks); rank++) {
        for (size_t i = 0; i < page->stretches[rank].all.count; i++) {
            const struct stretch *stretch = &page->stretches[rank].all.items[i];
            first =
                stretch->last > 0 ? (uint32_t)min_u64(first, max_u64(stretch->first, 1)) : first;
        }
    }
    return first != UINT32_MAX ? first : 1;
}

/* The axis is at its finest around the first origin, or else the first spike, or else at the end.
 */
static void choose_axis(struct page *page)
{
    uint32_t first = first_step_of(page);
    uint32_t last = 0;
    uint32_t focus = UINT32_MAX;
    uint32_t spike = UINT32_MAX;
    for (size_t i = 0; i < json_array_size(page->ranks); i++) {
        page->has_step_records = page->has_step_records || page->stretches[i].all.count > 0;
        first = first == 1 && has_troubled_set_up(&page->stretches[i]) ? 0 : first;
        last = (uint32_t)max_u64(last, page->stretches[i].last_step);
    }
    for (size_t i = 0; i < json_array_size(page->findings); i++) {
        const json_t *finding = json_array_get(page->findings, i);
        uint32_t step = step_field(finding, "step");
        last = (uint32_t)max_u64(last, step);
        if (is_origin(finding) || (is_race(finding) && severity_of(finding) != SEVERITY_NOTE)) {
            first = (uint32_t)min_u64(first, step);
        }
        if (is_origin(finding)) {
            focus = (uint32_t)min_u64(focus, step);
        } else if (field_is(finding, "kind", SPIKE)) {
            spike = (uint32_t)min_u64(spike, step);
        }
    }
    focus = focus != UINT32_MAX ? focus : spike;
    page->axis = axis_over((uint32_t)min_u64(first, last), last, (uint32_t)min_u64(focus, last));
}

static void put_page(const struct page *page)
{
    put(page->out,
        "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
        "<meta http-equiv=\"Content-Security-Policy\" content=\"" POLICY "\">\n"
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
        "<title>libguard report: %s</title>\n<style>\n",
        page->folder);
    fputs(page_style, page->out);
    put(page->out, "</style></head><body><main>\n");
    put_verdict(page);
    put_rank_map(page);
    put_gauge_charts(page);
    put_peak_charts(page);
    put_races(page);
    put_findings(page);
    put_processes(page);
    put(page->out, "<footer>Made by guard " GUARD_VERSION ".</footer></main></body></html>\n");
}

char *page_render(const struct merged *merged, const char *folder, size_t *size)
{
    char *bytes = NULL;
    struct page page = {.out = open_memstream(&bytes, size), .merged = merged, .folder = folder};
    if (page.out == NULL) {
        return NULL;
    }
    choose_job(&page);
    size_t process_count = json_array_size(page.ranks);
    page.groups = groups_of(merged->findings);
    lead_with_verdict(&page);
    page.stretches = heap_allocate(process_count * sizeof(*page.stretches));
    for_each_log(process_count, read_rank, &page);
    choose_axis(&page);
    page.is_charted = choose_processes(&page, &page.charted_count);
    put_page(&page);

    for (size_t i = 0; i < process_count; i++) {
        heap_free(page.stretches[i].all.items);
    }
    heap_free(page.stretches);
    heap_free(page.is_charted);
    heap_free((void *)page.paths);
    json_decref(page.groups);
    json_decref(page.ranks);
    json_decref(page.findings);
    fclose(page.out);
    return bytes;
}

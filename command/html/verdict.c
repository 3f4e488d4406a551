/* The top of the page: what was found, and how far that can be trusted. */
#include "command/html/page.h"
#include "command/text/print_processes.h"
#include "command/text/print_report.h"
#include "report/text/render.h"

enum {
    HEADLINES = 3
};

static uint64_t count_processes(const struct page *page, bool (*matches)(const json_t *))
{
    uint64_t count = 0;
    for (size_t i = 0; i < json_array_size(page->merged->processes); i++) {
        count += matches(json_array_get(page->merged->processes, i));
    }
    return count;
}

static bool is_unfinished(const json_t *process)
{
    return !is_finished(process);
}

static bool has_given_up(const json_t *process)
{
    return string_field(process, "gave_up")[0] != '\0';
}

static bool is_sampled(const json_t *process)
{
    return field_is(process, "mode", "watch");
}

static void put_caveat(const struct page *page, bool (*matches)(const json_t *), const char *what)
{
    uint64_t count = count_processes(page, matches);
    if (count > 0) {
        put(page->out, "<li class=\"caveat\">");
        put_count(page->out, count, "process", "processes");
        put(page->out, " %s</li>", what);
    }
}

/* As "2 killed", once for each state. */
static void put_states(const struct page *page)
{
    json_t *counts = json_object();
    for (size_t i = 0; i < json_array_size(page->merged->processes); i++) {
        const json_t *process = json_array_get(page->merged->processes, i);
        const char *phrase = state_phrase_of(process);
        if (is_unfinished(process)) {
            add_to_field(counts, phrase, 1);
        }
    }
    const char *phrase = NULL;
    json_t *count = NULL;
    json_object_foreach(counts, phrase, count)
    {
        put(page->out, "<li class=\"caveat\">%'zu %s</li>", (size_t)json_integer_value(count),
            phrase);
    }
    json_decref(counts);
}

static bool lacks_ranks(const json_t *job)
{
    return json_array_size(json_object_get(job, "unguarded_ranks")) > 0;
}

static void put_census(const struct page *page)
{
    struct text line = TEXT_OF_SIZE(RENDERED_SUMMARY_SIZE);
    const json_t *job = json_array_get(page->merged->jobs, page->job);
    add_named_census(&line, page->merged->jobs, page->job);
    put(page->out, "<li%s>%s</li>", lacks_ranks(job) ? " class=caveat" : "", line.bytes);
}

static bool was_all_seen(const struct page *page)
{
    for (size_t i = 0; i < json_array_size(page->merged->jobs); i++) {
        if (lacks_ranks(json_array_get(page->merged->jobs, i))) {
            return false;
        }
    }
    return !page->merged->is_incomplete && count_processes(page, is_unfinished) == 0 &&
           count_processes(page, has_given_up) == 0;
}

static void put_facts(const struct page *page)
{
    char storage[RENDERED_SUMMARY_SIZE];
    struct text totals = TEXT_IN(storage);
    render_totals(&totals, page->merged->totals);
    put(page->out, "<ul class=\"facts\"><li>%s</li>", storage);
    put_census(page);
    if (axis_knows_steps(&page->axis) && page->has_step_records) {
        put(page->out, "<li>");
        put_count(page->out, page->axis.starts[page->axis.count] - 1, "step", "steps");
        put(page->out, "</li>");
    }
    put_states(page);
    put_caveat(page, has_given_up, "where the guard stopped early");
    put_caveat(page, is_sampled, "in watch mode, which scans a sample");
    if (page->merged->is_incomplete) {
        put(page->out, "<li class=\"caveat\">some logs could not be read in full</li>");
    }
    if (json_array_size(page->merged->older_runs) > 0) {
        struct text older = TEXT_IN(storage);
        add_older_runs(&older, page->merged);
        put(page->out, "<li>%s</li>", storage);
    }
    put(page->out, "</ul>");
}

static void put_others(const struct page *page)
{
    size_t left = 0;
    for (size_t i = 1; i < json_array_size(page->groups); i++) {
        const json_t *finding = group_leader(page->groups, i);
        if (severity_of(finding) == SEVERITY_NOTE) {
            continue;
        }
        if (i >= HEADLINES) {
            left++;
            continue;
        }
        put(page->out, "<div class=\"also\"><a href=\"#finding-%zu\">Also: <bdi>%s</bdi></a>",
            i + 1, string_field(finding, "message"));
        put_whereabouts(page->out, json_array_get(page->groups, i));
        put(page->out, "</div>");
    }
    if (left > 0) {
        put(page->out, "<div class=\"also\"><a href=\"#findings\">And %'zu more</a></div>", left);
    }
}

void put_verdict(const struct page *page)
{
    const uint64_t *totals = page->merged->totals;
    bool has_alarm = totals[SEVERITY_ERROR] + totals[SEVERITY_WARNING] > 0;
    const json_t *finding = group_leader(page->groups, 0);
    const char *severity = has_alarm ? severity_name(severity_of(finding)) : "clean";
    put(page->out,
        "<header id=\"verdict\" class=\"%s\"><p class=\"eyebrow\">libguard report · "
        "<bdi>%s</bdi></p>",
        severity, page->folder);
    if (has_alarm) {
        put(page->out, "<h1><span class=\"badge\">%s</span> <a href=\"#finding-1\">%s</a></h1>",
            severity, string_field(finding, "message"));
        put_whereabouts(page->out, json_array_get(page->groups, 0));
        put(page->out, "<p class=\"advice\">%s</p>", string_field(finding, "advice"));
        put_others(page);
    } else {
        put(page->out, "<h1>No errors and no warnings%s</h1>",
            was_all_seen(page) ? "" : " in the part that was seen");
    }
    put_facts(page);
    put(page->out, "</header>\n");
}

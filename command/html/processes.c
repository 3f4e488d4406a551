/* What each process saw and missed. */
#include <inttypes.h>

#include "command/html/page.h"
#include "command/text/print_processes.h"
#include "report/text/render.h"

enum {
    SHOWN_PROCESSES = 64
};

/* Which processes a large job shows first. */
enum interest {
    INTEREST_KILLED,
    INTEREST_STOPPED_EARLY,
    INTEREST_UNFINISHED,
    INTEREST_MISSED,
    INTEREST_NONE,
    INTEREST_COUNT
};

static enum interest interest_of(const json_t *process)
{
    if (field_is(process, "state", "killed")) {
        return INTEREST_KILLED;
    }
    if (string_field(process, "gave_up")[0] != '\0') {
        return INTEREST_STOPPED_EARLY;
    }
    if (!is_finished(process)) {
        return INTEREST_UNFINISHED;
    }
    struct coverage coverage = {0};
    add_coverage_of(process, &coverage);
    for (enum counter counter = MISSED_UNKNOWN_OPS; counter < COUNTER_COUNT; counter++) {
        if (coverage.counts[counter] != 0) {
            return INTEREST_MISSED;
        }
    }
    return INTEREST_NONE;
}

static void put_coverage(FILE *out, const struct coverage *coverage, bool is_cut_short)
{
    struct text text = TEXT_OF_SIZE(RENDERED_SUMMARY_SIZE);
    render_coverage(&text, coverage, is_cut_short);
    put(out, "%s", text.bytes);
}

static void put_identity(FILE *out, const json_t *process, bool names_job)
{
    struct text name = TEXT_OF_SIZE(RENDERED_SUMMARY_SIZE);
    add_process_name(&name, process);
    put(out, "<th>%s</th><td><bdi>%s</bdi>, pid %u<br><small><bdi>%s</bdi>", name.bytes,
        string_field(process, "host"), step_field(process, "pid"),
        string_field(process, "program"));
    if (names_job) {
        put(out, ", job %u", step_field(process, "job"));
    }
    put(out, "</small></td>");
}

static void put_state(FILE *out, const json_t *process)
{
    struct text last_moment = TEXT_OF_SIZE(RENDERED_SUMMARY_SIZE);
    add_last_moment(&last_moment, process);
    put(out, "<td><span%s>%s</span><br><small>%s</small></td>",
        is_finished(process) ? "" : " class=caveat", state_phrase_of(process), last_moment.bytes);
}

static void put_process(FILE *out, const json_t *process, bool names_job)
{
    struct coverage coverage = {0};
    add_coverage_of(process, &coverage);
    put(out, "<tr>");
    put_identity(out, process, names_job);
    put_state(out, process);
    put(out, "<td>%s", is_finished(process) ? "" : "when it last wrote, it ");
    put_coverage(out, &coverage, has_cut_log(process));
    if (string_field(process, "gave_up")[0] != '\0') {
        put(out, "<br><span class=\"caveat\">stopped early: %s</span>",
            string_field(process, "gave_up"));
    }
    const json_t *suppressions = json_object_get(process, "suppressions");
    for (size_t i = 0; i < json_array_size(suppressions); i++) {
        const json_t *suppression = json_array_get(suppressions, i);
        put(out, "<br><small>%'" PRIu64 " suppressed by %s</small>",
            (uint64_t)number_field(suppression, "hits"), string_field(suppression, "rule"));
    }
    put(out, "</td></tr>\n");
}

static void put_sum(const struct page *page)
{
    struct coverage sum = {0};
    bool is_cut_short = false;
    size_t count = json_array_size(page->merged->processes);
    for (size_t i = 0; i < count; i++) {
        add_coverage_of(json_array_get(page->merged->processes, i), &sum);
        is_cut_short |= has_cut_log(json_array_get(page->merged->processes, i));
    }
    put(page->out, "<p class=\"sum\">Together, %'zu processes ", count);
    put_coverage(page->out, &sum, is_cut_short);
    put(page->out, ".</p>");
}

void put_processes(const struct page *page)
{
    const json_t *processes = page->merged->processes;
    size_t count = json_array_size(processes);
    size_t places[INTEREST_COUNT] = {0};
    for (size_t i = 0; i < count; i++) {
        places[interest_of(json_array_get(processes, i))]++;
    }
    size_t free_places = SHOWN_PROCESSES;
    for (enum interest interest = 0; interest < INTEREST_COUNT; interest++) {
        places[interest] = min_u64(places[interest], free_places);
        free_places -= places[interest];
    }
    put(page->out, "<section id=\"processes\"><div class=\"head\">"
                   "<h2>What each process saw and missed</h2></div>");
    if (count > 1) {
        put_sum(page);
    }
    put(page->out, "<table>\n");
    for (size_t i = 0; i < count; i++) {
        size_t *left = &places[interest_of(json_array_get(processes, i))];
        if (*left > 0) {
            --*left;
            put_process(page->out, json_array_get(processes, i),
                        json_array_size(page->merged->jobs) > 1);
        }
    }
    put(page->out, "</table>");
    if (count > SHOWN_PROCESSES) {
        put(page->out,
            "<p class=\"note\">%u of %'zu are shown: first those that stopped early, did not "
            "finish "
            "or missed something. <code>guard report --json</code> has them all.</p>",
            SHOWN_PROCESSES, count);
    }
    put(page->out, "</section>\n");
}

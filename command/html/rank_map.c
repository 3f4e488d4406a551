/* The map of ranks by steps. */
#include "command/html/rank_rows.h"
#include "command/text/print_report.h"
#include "common/base/heap.h"
#include "report/text/render.h"

static const struct {
    const char *style;
    const char *words;
} STATES[CELL_COUNT] = {
    [CELL_CLEAN] = {"clean", "clean"},
    [CELL_UNSCANNED] = {"unscanned", "no scans recorded"},
    [CELL_UNREACHED] = {"unreached", "not reached"},
    [CELL_UNGUARDED] = {"unguarded", "rank not guarded"},
    [CELL_BAD] = {"bad", "inf or NaN seen"},
    [CELL_SKIPPED] = {"skipped", "skipped by the loss scaler"},
    [CELL_SPIKE] = {"spike", "spike"},
    [CELL_ORIGIN] = {"origin", "origin of an error"},
};

static const char RACE_WORDS[] = "race first seen";

static void put_ranks(FILE *out, const struct rank_row *row)
{
    if (row->first == row->last) {
        put(out, "rank %u", row->first);
    } else {
        put(out, "ranks %u-%u", row->first, row->last);
    }
}

/* Equal neighbours are drawn as one, unless they carry a mark. */
static size_t end_of_run(const struct rank_row *row, size_t start, size_t columns)
{
    size_t end = start + 1;
    while (end < columns && row->states[end] == row->states[start] && !row->races[end] &&
           !row->races[start] && row->states[start] != CELL_ORIGIN) {
        end++;
    }
    return end;
}

static void put_row(const struct page *page, const struct rank_row *row)
{
    put(page->out, "<div class=\"row\"><div class=\"label\">");
    put_ranks(page->out, row);
    put(page->out, "</div><div class=\"cells\">");
    for (size_t start = 0, end = 0; start < page->axis.count; start = end) {
        end = end_of_run(row, start, page->axis.count);
        put(page->out, "<i class=\"%s%s\" style=\"flex:%zu\" title=\"",
            STATES[row->states[start]].style, row->races[start] ? " race" : "", end - start);
        put_steps_of(page->out, &page->axis, start, end);
        put(page->out, ": %s%s%s\"></i>", STATES[row->states[start]].words,
            row->races[start] ? ", " : "", row->races[start] ? RACE_WORDS : "");
    }
    put(page->out, "</div></div>\n");
}

static void put_legend(const struct page *page, const struct rank_rows *rows)
{
    bool is_used[CELL_COUNT] = {0};
    bool has_race = false;
    for (size_t i = 0; i < rows->all.count; i++) {
        for (size_t column = 0; column < page->axis.count; column++) {
            is_used[rows->all.items[i].states[column]] = true;
            has_race = has_race || rows->all.items[i].races[column];
        }
    }
    put(page->out, "<ul class=\"legend\">");
    for (enum cell state = 0; state < CELL_COUNT; state++) {
        if (is_used[state]) {
            put(page->out, "<li><i class=\"%s\"></i>%s</li>", STATES[state].style,
                STATES[state].words);
        }
    }
    if (has_race) {
        put(page->out, "<li><i class=\"race\"></i>%s</li>", RACE_WORDS);
    }
    put(page->out, "</ul>");
}

static bool has_vague_span(const struct page *page)
{
    for (size_t i = 0; i < json_array_size(page->ranks); i++) {
        const struct stretches *stretches = &page->stretches[i];
        for (size_t j = 0; j < stretches->all.count; j++) {
            const struct step_marks marks[] = {stretches->all.items[j].bad,
                                               stretches->all.items[j].skipped,
                                               stretches->all.items[j].spiked};
            for (size_t k = 0; k < COUNT_OF(marks); k++) {
                if (marks[k].count > 2 && marks[k].count <= marks[k].last - marks[k].first) {
                    return true;
                }
            }
        }
    }
    return false;
}

static void put_choice_of_job(const struct page *page)
{
    struct text name = TEXT_OF_SIZE(RENDERED_SUMMARY_SIZE);
    size_t count = json_array_size(page->merged->jobs);
    if (count > 1) {
        add_job_name(&name, json_array_get(page->merged->jobs, page->job), page->job);
        put(page->out, "The folder holds %'zu jobs; the map and the charts are of <bdi>%s</bdi>. ",
            count, name.bytes);
    }
}

static void put_note(const struct page *page, const struct rank_rows *rows)
{
    put(page->out, "<p class=\"note\">");
    put_choice_of_job(page);
    if (!page->has_step_records) {
        put(page->out, "These logs have no step records, as with an earlier release or a job with "
                       "no floats, so only findings are marked.");
    } else if (!axis_knows_steps(&page->axis)) {
        put(page->out, "The job's steps are not known. It can mark them with guard_step().");
    }
    put_binning(page->out, &page->axis);
    if (rows->is_binned) {
        put(page->out, " Ranks are binned, except for the earliest origins.");
    } else if (rows->is_folded) {
        put(page->out, " Neighbouring ranks that look alike share a row.");
    }
    if (rows->is_binned || page->axis.is_binned) {
        put(page->out, " A cell shows the gravest state in it.");
    }
    if (has_vague_span(page)) {
        put(page->out, " Where the log only counts the troubled steps of a span, all from the "
                       "first to the last of them are marked.");
    }
    put(page->out, "</p>");
}

void put_rank_map(const struct page *page)
{
    struct rank_rows rows = rank_rows_of(page);
    put(page->out,
        "<section id=\"map\" style=\"--columns:%zu\"><div class=\"head\">"
        "<h2>Ranks by steps</h2>",
        page->axis.count);
    put_legend(page, &rows);
    put(page->out, "</div>\n");
    for (size_t i = 0; i < rows.all.count; i++) {
        put_row(page, &rows.all.items[i]);
    }
    put_axis(page->out, &page->axis);
    put_note(page, &rows);
    put(page->out, "</section>\n");
    heap_free(rows.all.items);
}

#include "report/text/render_terms.h"

#include <inttypes.h>
#include <time.h>

#include "report/text/render_ops.h"

enum {
    DATE_SIZE = 64
};

void render_label(struct text *text, const char *label)
{
    size_t length = strlen(label);
    text_add(text, "\n  ");
    text_add_printable(text, label);
    text_add(text, "%*s", (int)(max_u64(strlen(MARGIN) - 2, length + 1) - length), "");
}

void render_buffer_label(struct text *text, const struct finding *finding)
{
    if (strcmp(finding->check, "collective") == 0 || is_fault_finding(finding)) {
        render_label(text, "where");
    } else {
        render_label(text, strcmp(finding->kind, SPIKE) == 0 ? "before" : "buffer");
    }
}

static const char *source_of(const char *frame, const struct described_finding *described)
{
    const struct site *site = described->finding->accesses[0].site;
    if (frame == site_innermost_line(site)) {
        return described->source;
    }
    return frame == site_line_in_script(site) ? described->source_in_script : "";
}

void render_frame_with_source(struct text *text, const char *frame,
                              const struct described_finding *sources)
{
    const char *source = sources != NULL ? source_of(frame, sources) : "";
    text_add(text, "\n" MARGIN);
    render_frame(text, frame);
    if (source[0] != '\0') {
        text_add(text, "\n" MARGIN "    ");
        text_add_printable(text, source);
    }
}

/* "sample 5", "samples 0-3, 6 and maybe more" */
static void add_indices(struct text *text, const char *noun, const struct index_list *list)
{
    text_add(text, "%s%s ", noun, list->count > 1 ? "s" : "");
    for (size_t first = 0, last = 0; first < list->count; first = ++last) {
        while (last + 1 < list->count && list->items[last + 1] == list->items[last] + 1) {
            last++;
        }
        text_add(text, "%s%" PRIu64, first > 0 ? ", " : "", list->items[first]);
        if (last > first) {
            text_add(text, "-%" PRIu64, list->items[last]);
        }
    }
    text_add(text, "%s", list->may_have_more ? " and maybe more" : "");
}

static void add_batch(struct text *text, const struct finding_terms *terms)
{
    render_label(text, "batch");
    size_t start = text->length;
    if (terms->micro_batch != 0) {
        text_add(text, "micro-batch %u", terms->micro_batch);
    }
    if (terms->samples.count > 0) {
        text_add(text, "%s", text->length > start ? "; " : "");
        add_indices(text, "sample", &terms->samples);
    }
    if (terms->tokens.count > 0) {
        text_add(text, "%s", text->length > start ? "; " : "");
        add_indices(text, "token", &terms->tokens);
    }
    if (terms->assumes_batch_first) {
        text_add(text, " (assuming that the input's first axis is the batch)");
    }
}

void render_terms(struct text *text, const struct finding_terms *terms)
{
    if (terms->micro_batch != 0 || terms->samples.count > 0 || terms->tokens.count > 0) {
        add_batch(text, terms);
    }
    if (terms->parameter != NULL) {
        render_label(text, "weight");
        text_add_printable(text, terms->parameter);
    }
    if (terms->parameter != NULL && terms->rows.count > 0) {
        text_add(text, ", ");
        add_indices(text, "row", &terms->rows);
    }
}

void render_last_clean_step(struct text *text, const struct described_finding *described)
{
    if (!described->knows_last_clean_step) {
        return;
    }
    render_label(text, "clean");
    if (described->last_clean_step != 0) {
        text_add(text, "last in step %u", described->last_clean_step);
    } else {
        text_add(text, "in no earlier step");
    }
}

/* In UTC, since a report may be read far from the job. */
void render_time(struct text *text, int64_t time_ms)
{
    char date[DATE_SIZE];
    struct tm parts;
    if (time_ms != 0 && gmtime_r(&(time_t){time_ms / MILLISECONDS_PER_SECOND}, &parts) != NULL &&
        strftime(date, sizeof(date), "%F %T UTC", &parts) > 0) {
        render_label(text, "time");
        text_add(text, "%s", date);
    }
}

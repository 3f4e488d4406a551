/* The findings in full: the text that "guard report" prints, and every frame of their stacks. */
#include "command/html/page.h"
#include "command/shell/variety.h"
#include "command/text/print_report.h"
#include "common/base/heap.h"
#include "report/text/render.h"

enum {
    OPEN_FINDINGS = 5,
    /* Past this size, findings keep only their heading. */
    DETAIL_BYTE_LIMIT = 1 << 20
};

static void put_text(FILE *out, const char *lines)
{
    put(out, "<pre>");
    put_lines(out, lines);
    put(out, "</pre>");
}

/* The heading has the first line, and the frames, which end the text, are folded away. */
static void put_body(FILE *out, const json_t *record)
{
    struct finding finding;
    struct described_finding described = finding_from(record, &finding);
    struct described_finding without_frames = described;
    without_frames.frame_count = 0;
    struct text whole = render_finding(&described, (int)rank_of(record), 1);
    struct text start = render_finding(&without_frames, (int)rank_of(record), 1);
    put_text(out, strchr(start.bytes, '\n') + 1);
    if (whole.length > start.length) {
        put(out, "<details><summary>The ops that led up to it</summary>");
        put_text(out, whole.bytes + start.length);
        put(out, "</details>");
    }
    heap_free(whole.bytes);
    heap_free(start.bytes);
    read_finding_free(&described);
}

static void put_folded(const struct page *page, const json_t *race)
{
    struct text folded = TEXT_OF_SIZE(FOLDED_FINDINGS_SIZE);
    add_folded_findings(&folded, page->merged, race);
    if (folded.length > 0) {
        put_text(page->out, folded.bytes);
    }
}

static void put_stack(FILE *out, const char *role, const char *op, const json_t *stack)
{
    if (json_array_size(stack) == 0) {
        return;
    }
    put(out, "<h4>%s <bdi>%s</bdi></h4><ol class=\"stack\">", role, op);
    for (size_t depth = 0; depth < json_array_size(stack); depth++) {
        const char *frame = string_at(stack, depth, "?");
        put(out, "<li%s>%s</li>", frame_is_plumbing(frame) ? " class=plumbing" : "", frame);
    }
    put(out, "</ol>");
}

static void put_stacks(FILE *out, const json_t *finding)
{
    const json_t *accesses = json_object_get(finding, "accesses");
    put(out, "<details><summary>Whole stacks, innermost first</summary>");
    for (size_t i = 0; i < json_array_size(accesses); i++) {
        const json_t *access = json_array_get(accesses, i);
        put_stack(out, string_field(access, "role"), string_field(access, "op"),
                  json_object_get(access, "stack"));
    }
    put_stack(out, "buffer", "allocated", json_object_get(finding, "buffer_stack"));
    put(out, "</details>");
}

static void put_group(const struct page *page, size_t index, bool has_room)
{
    const json_t *group = json_array_get(page->groups, index);
    const json_t *finding = group_leader(page->groups, index);
    const char *severity = severity_name(severity_of(finding));
    bool is_open = index < OPEN_FINDINGS && severity_of(finding) != SEVERITY_NOTE;
    put(page->out,
        "<details id=\"finding-%zu\" class=\"finding %s\"%s><summary><span class=\"badge\">%s"
        "</span> <b>%s</b>",
        index + 1, severity, is_open ? " open" : "", severity, string_field(finding, "message"));
    put_whereabouts(page->out, group);
    put(page->out, "</summary>");
    if (json_array_size(group) > 1) {
        put(page->out, "<p class=\"note\">As rank %u saw it.</p>", rank_of(finding));
    }
    if (has_room) {
        put_body(page->out, finding);
        put_folded(page, finding);
        put_stacks(page->out, finding);
    } else {
        put(page->out, "<p class=\"note\">Left out to keep the page small; <code>guard report"
                       "</code> prints it.</p>");
    }
    put(page->out, "</details>\n");
}

void put_findings(const struct page *page)
{
    size_t count = json_array_size(page->groups);
    long start = ftell(page->out);
    struct table seen = {0};
    put(page->out, "<section id=\"findings\"><div class=\"head\"><h2>Findings</h2></div>\n");
    for (size_t i = 0; i < min_u64(count, SHOWN_GROUPS); i++) {
        bool is_first = is_first_of_kind(&seen, group_leader(page->groups, i));
        put_group(page, i, is_first || ftell(page->out) - start < DETAIL_BYTE_LIMIT);
    }
    heap_free(seen.slots);
    if (count == 0) {
        put(page->out, "<p class=\"note\">None.</p>");
    } else if (count > SHOWN_GROUPS) {
        put(page->out,
            "<p class=\"note\">These are the %u gravest of %'zu different findings; "
            "<code>guard report</code> prints them all.</p>",
            SHOWN_GROUPS, count);
    }
    put(page->out, "</section>\n");
}

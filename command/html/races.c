/* A timeline for each race: a lane for each stream, the two accesses, and the waits. */
#include "command/html/page.h"
#include "report/text/render_ops.h"

enum {
    OPEN_TIMELINES = 4
};

/* The grid's lanes, from 1. */
struct timeline {
    const json_t *finding;
    const json_t *earlier;
    const json_t *later;
    const char *awaited; /* what the later stream did wait for, or "" */
    unsigned later_lane;
    unsigned awaited_lane;
};

/* Logs of earlier releases have it only in words. */
static const char *last_waited_for(const json_t *finding, const json_t *later)
{
    static const char WORDS[] = "which last waited for ";
    const char *detail = string_field(later, "detail");
    if (!has_field(finding, "last_waited_for") && strncmp(detail, WORDS, strlen(WORDS)) == 0) {
        return detail + strlen(WORDS);
    }
    return string_field(finding, "last_waited_for");
}

static struct timeline timeline_of(const json_t *finding)
{
    const json_t *accesses = json_object_get(finding, "accesses");
    struct timeline timeline = {.finding = finding,
                                .earlier = json_array_get(accesses, 0),
                                .later = json_array_get(accesses, 1)};
    const char *earlier_stream = string_field(timeline.earlier, "stream");
    timeline.awaited = last_waited_for(finding, timeline.later);
    timeline.later_lane = strcmp(earlier_stream, string_field(timeline.later, "stream")) ? 2 : 1;
    timeline.awaited_lane = strcmp(earlier_stream, timeline.awaited) ? timeline.later_lane + 1 : 1;
    return timeline;
}

static void put_lane(FILE *out, unsigned lane, const char *stream)
{
    put(out, "<div class=\"lane\" style=\"grid-row:%u\"><b>%s</b></div>", lane, stream);
}

static const char *line_of(const json_t *access)
{
    const json_t *stack = json_object_get(access, "stack");
    const char *line = string_at(stack, 0, "");
    for (size_t depth = json_array_size(stack); depth-- > 0;) {
        const char *frame = json_string_value(json_array_get(stack, depth));
        line = frame != NULL && !frame_is_plumbing(frame) ? frame : line;
    }
    return line;
}

static void put_access(FILE *out, const json_t *access, const char *place, unsigned lane)
{
    struct text line = TEXT_OF_SIZE(FRAME_TEXT_SIZE);
    render_frame(&line, line_of(access));
    put(out,
        "<div class=\"access %s\" style=\"grid-row:%u\"><span><em>%s</em> <b>%s</b></span>"
        "<small>%s</small></div>",
        place, lane, string_field(access, "role"), string_field(access, "op"), line.bytes);
}

/* From the middle of one lane to the middle of the next. */
static void put_arrow(FILE *out, const char *style, unsigned from, unsigned to, const char *words)
{
    const unsigned upper_percent = 25;
    const unsigned lower_percent = 75;
    put(out,
        "<div class=\"wait %s\" style=\"grid-row:%u/span 2\"><svg aria-hidden=\"true\">"
        "<line x1=\"0\" y1=\"%u%%\" x2=\"100%%\" y2=\"%u%%\" marker-end=\"url(#%s-head)\"/></svg>"
        "<span>%s</span></div>",
        style, from < to ? from : to, from < to ? upper_percent : lower_percent,
        from < to ? lower_percent : upper_percent, style, words);
}

static const char *words_for_missing(const struct timeline *timeline)
{
    if (field_is(timeline->finding, "kind", "ordered-by-query")) {
        return "no wait, only a query";
    }
    bool is_host = field_is(timeline->later, "stream", "the host");
    return is_host ? "missing synchronize" : "missing wait";
}

static void put_timeline(FILE *out, const json_t *finding)
{
    struct timeline timeline = timeline_of(finding);
    /* No wait mends a use that was issued after the free. */
    bool needs_wait = timeline.later_lane == 2 && !field_is(finding, "kind", "use-after-free");
    put(out, "<div class=\"timeline\">");
    put_lane(out, 1, string_field(timeline.earlier, "stream"));
    if (timeline.later_lane == 2) {
        put_lane(out, 2, string_field(timeline.later, "stream"));
    }
    if (needs_wait && timeline.awaited[0] != '\0') {
        if (timeline.awaited_lane != 1) {
            put_lane(out, timeline.awaited_lane, timeline.awaited);
        }
        put_arrow(out, "made", timeline.awaited_lane, 2,
                  timeline.awaited_lane == 1 ? "waited too early" : "last wait");
    }
    put_access(out, timeline.earlier, "earlier", 1);
    if (needs_wait) {
        put_arrow(out, "missing", 1, 2, words_for_missing(&timeline));
    }
    put_access(out, timeline.later, "later", timeline.later_lane);
    put(out, "</div>");
}

static void put_heading(FILE *out)
{
    static const char *const STYLES[] = {"made", "missing"};
    put(out, "<section id=\"races\"><div class=\"head\"><h2>Races</h2><p class=\"note\">"
             "In the order of the calls, from left to right; not clock time.</p></div>"
             "<svg class=\"parts\" aria-hidden=\"true\">");
    for (size_t i = 0; i < COUNT_OF(STYLES); i++) {
        put(out,
            "<marker id=\"%s-head\" viewBox=\"0 0 10 10\" refX=\"9\" refY=\"5\" markerWidth=\"5\" "
            "markerHeight=\"5\" orient=\"auto\"><path d=\"M0 0L10 5L0 10Z\"/></marker>",
            STYLES[i]);
    }
    put(out, "</svg>\n");
}

void put_races(const struct page *page)
{
    size_t count = 0;
    for (size_t i = 0; i < min_u64(json_array_size(page->groups), SHOWN_GROUPS); i++) {
        const json_t *finding = group_leader(page->groups, i);
        if (!is_race(finding)) {
            continue;
        }
        if (count == 0) {
            put_heading(page->out);
        } else if (count == OPEN_TIMELINES) {
            put(page->out, "<details><summary>More races</summary>");
        }
        count++;
        const char *severity = severity_name(severity_of(finding));
        put(page->out,
            "<figure class=\"%s\"><figcaption><span class=\"badge\">%s</span> "
            "<a href=\"#finding-%zu\">%s</a>",
            severity, severity, i + 1, string_field(finding, "message"));
        put_whereabouts(page->out, json_array_get(page->groups, i));
        put(page->out, "</figcaption>");
        put_timeline(page->out, finding);
        put(page->out, "</figure>\n");
    }
    if (count > OPEN_TIMELINES) {
        put(page->out, "</details>");
    }
    if (count > 0) {
        put(page->out, "</section>\n");
    }
}

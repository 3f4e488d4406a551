/* Abs max by module over steps: a small chart for each, whose top is its type's limit. */
#include <math.h>

#include "command/html/curves.h"

enum {
    OPEN_CHARTS = 5,
    OPEN_GRADIENT_CHARTS = 2, /* a loss scaler keeps gradients near the limit on purpose */
    SHOWN_CHARTS = 40
};

static const double PERCENT = 100;
static const double HEIGHT = 100;
static const double DECADE = 10;
static const double LOWEST_BOTTOM = 1e-6;
static const double HIGHEST_BOTTOM = 1;
static const double SMALLEST_PERCENTAGE = 0.1;

/* A power of ten, shared by the charts of one type so that they can be compared. */
static double bottom_for(const struct curves *curves, double limit)
{
    double bottom = HIGHEST_BOTTOM;
    for (size_t i = 0; i < min_u64(curves->all.count, SHOWN_CHARTS); i++) {
        const struct curve *curve = curves->all.items[i];
        while (curve->limit == limit && curve->peak > 0 && curve->peak <= bottom &&
               bottom / 2 > LOWEST_BOTTOM) {
            bottom /= DECADE;
        }
    }
    return bottom;
}

static double depth_of(double magnitude, double limit, double bottom)
{
    double shown = fmin(fmax(magnitude, bottom), limit);
    return HEIGHT * (log(limit) - log(shown)) / (log(limit) - log(bottom));
}

/* A level for each column, with gaps where the log has none. The area is closed along the bottom.
 */
static void put_path(const struct page *page, const struct curve *curve, double bottom,
                     bool is_area)
{
    put(page->out, "<path class=\"%s\" d=\"", is_area ? "area" : "line");
    for (size_t column = 0; column < page->axis.count; column++) {
        if (!curve->is_known[column]) {
            continue;
        }
        double depth = depth_of(curve->abs_max[column], curve->limit, bottom);
        if (column == 0 || !curve->is_known[column - 1]) {
            put(page->out, "M%zu %.1f", column, is_area ? HEIGHT : depth);
        }
        put(page->out, "V%.1fH%zu", depth, column + 1);
        if (is_area && (column + 1 == page->axis.count || !curve->is_known[column + 1])) {
            put(page->out, "V%.0fZ", HEIGHT);
        }
    }
    put(page->out, "\"/>");
}

static void put_health(const struct page *page, const struct curve *curve)
{
    put(page->out, "<div class=\"cells\">");
    for (size_t start = 0, end = 0; start < page->axis.count; start = end) {
        enum health health = curve->health[start];
        while (end < page->axis.count && curve->health[end] == health) {
            end++;
        }
        put(page->out, "<i style=\"flex:%zu\"", end - start);
        if (health != HEALTH_FINITE) {
            put(page->out, " class=\"%s\" title=\"", health == HEALTH_BORN ? "born" : "bad");
            put_steps_of(page->out, &page->axis, start, end);
            put(page->out, ": %s inf or NaN\"", health == HEALTH_BORN ? "made" : "passed on");
        }
        put(page->out, "></i>");
    }
    put(page->out, "</div>");
}

static const char *name_of(const json_t *series)
{
    static const char *const FIELDS[] = {"module", "class", "region", "op"};
    for (size_t i = 0; i < COUNT_OF(FIELDS); i++) {
        if (string_field(series, FIELDS[i])[0] != '\0') {
            return string_field(series, FIELDS[i]);
        }
    }
    return "outside modules";
}

static void put_label(FILE *out, const struct curve *curve)
{
    const char *phase = string_field(curve->series, "phase");
    double percentage = PERCENT * (curve->peak / curve->limit);
    put(out, "<div class=\"label\"><b>%s</b><span>%s%s%s · max ", name_of(curve->series), phase,
        phase[0] != '\0' ? " · " : "", string_field(curve->series, "dtype"));
    put_magnitude(out, curve->peak);
    if (percentage >= SMALLEST_PERCENTAGE) {
        put(out, " (%.3g%%)", percentage);
    }
    put(out, "</span></div>");
}

static void put_chart(const struct page *page, const struct curves *curves, size_t index)
{
    const struct curve *curve = curves->all.items[index];
    double bottom = bottom_for(curves, curve->limit);
    put(page->out, "<div class=\"row chart\">");
    put_label(page->out, curve);
    put(page->out,
        "<div class=\"plot\"><svg viewBox=\"0 0 %zu %.0f\" preserveAspectRatio=\"none\" "
        "role=\"img\" aria-label=\"abs max over steps\">",
        page->axis.count, HEIGHT);
    put_path(page, curve, bottom, true);
    put_path(page, curve, bottom, false);
    put(page->out, "</svg>");
    put_health(page, curve);
    put(page->out, "</div><div class=\"scale\"><span>");
    put_magnitude(page->out, curve->limit);
    put(page->out, "</span><span>%g</span></div></div>\n", bottom);
}

static void put_charts(const struct page *page, const struct curves *curves)
{
    bool is_open[SHOWN_CHARTS] = {0};
    size_t count = min_u64(curves->all.count, SHOWN_CHARTS);
    size_t open = 0;
    size_t gradients = 0;
    for (size_t i = 0; i < count && open < OPEN_CHARTS; i++) {
        bool is_gradient = field_is(curves->all.items[i]->series, "phase", "backward");
        is_open[i] = !is_gradient || gradients++ < OPEN_GRADIENT_CHARTS;
        if (is_open[i]) {
            put_chart(page, curves, i);
            open++;
        }
    }
    put_axis(page->out, &page->axis);
    if (open < count) {
        put(page->out, "<details><summary>%zu more</summary>", count - open);
        for (size_t i = 0; i < count; i++) {
            if (!is_open[i]) {
                put_chart(page, curves, i);
            }
        }
        put_axis(page->out, &page->axis);
        put(page->out, "</details>");
    }
}

static void put_note(const struct page *page, const struct curves *curves)
{
    size_t process_count = json_array_size(page->ranks);
    put(page->out, "<p class=\"note\">The largest finite output of ");
    if (curves->process_count < process_count) {
        put(page->out, "%zu of the %'zu processes (those with findings, and an even spread)",
            curves->process_count, process_count);
    } else {
        put(page->out, "any rank");
    }
    put(page->out, ", on a log scale. A log keeps the modules nearest the limit, and one maximum "
                   "for a span of steps; a gap means that it has none.");
    if (curves->all.count > SHOWN_CHARTS) {
        put(page->out, " The %u nearest of %'zu are shown.", SHOWN_CHARTS, curves->all.count);
    }
    put(page->out, "</p>");
}

void put_peak_charts(const struct page *page)
{
    struct curves curves = curves_of(page);
    put(page->out, "<section id=\"peaks\"><div class=\"head\"><h2>Abs max by module</h2>");
    if (curves.all.count == 0) {
        put(page->out, "</div><p class=\"note\">These logs record none.</p>");
    } else {
        put(page->out, "<ul class=\"legend\"><li><i class=\"limit\"></i>the type's limit</li>"
                       "<li><i class=\"born\"></i>made inf or NaN</li>"
                       "<li><i class=\"bad\"></i>passed it on</li></ul></div>\n");
        put_charts(page, &curves);
        put_note(page, &curves);
    }
    put(page->out, "</section>\n");
    curves_free(&curves);
}

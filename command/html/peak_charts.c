/* Abs max by module over steps: a small chart for each, on a scale that fits it. */
#include <math.h>

#include "command/html/curves.h"

enum {
    OPEN_CHARTS = 5,
    OPEN_GRADIENT_CHARTS = 2, /* a loss scaler keeps gradients near the limit on purpose */
    SHOWN_CHARTS = 40
};

static const double PERCENT = 100;
static const double SMALLEST_PERCENTAGE = 0.1;
static const double NEAR_THE_LIMIT = 0.1;
static const double NARROWEST_SCALE = 4; /* so that noise does not look like an event */
static const double FOOT = 0.05;         /* of the height, below the lowest value */

/* It ends at the type's limit only if that is near. */
static struct scale scale_for(const struct curve *curve)
{
    double top = curve->peak >= NEAR_THE_LIMIT * curve->limit ? curve->limit : curve->peak;
    double bottom = top / NARROWEST_SCALE;
    for (size_t column = 0; column < MAX_COLUMNS; column++) {
        if (curve->abs_max.values[column] > 0) {
            bottom = fmin(bottom, curve->abs_max.values[column]);
        }
    }
    return (struct scale){top > 0 ? bottom * pow(bottom / top, FOOT) : 0, top,
                          .is_logarithmic = true};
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
    put(out, "<div class=\"label\"><b>%s</b><span>", name_of(curve->series));
    if (string_field(curve->series, "module")[0] != '\0' && has_field(curve->series, "class")) {
        put(out, "<bdi>%s</bdi> · ", string_field(curve->series, "class"));
    }
    put(out, "%s%s%s · max ", phase, phase[0] != '\0' ? " · " : "",
        string_field(curve->series, "dtype"));
    put_magnitude(out, curve->peak);
    if (percentage >= SMALLEST_PERCENTAGE) {
        put(out, " (%.3g%%)", percentage);
    }
    put(out, "</span></div>");
}

static void put_chart(const struct page *page, const struct curves *curves, size_t index)
{
    const struct curve *curve = curves->all.items[index];
    struct scale scale = scale_for(curve);
    put(page->out, "<div class=\"row chart\">");
    put_label(page->out, curve);
    put_plot_start(page, scale.top == curve->limit ? "limited" : "", "abs max");
    put_area(page, scale, &curve->abs_max, NULL);
    put_line(page, scale, &curve->abs_max);
    put_plot_end(page);
    put_health(page, curve);
    put_scale(page, scale);
    put(page->out, "</div>\n");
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
    put(page->out, "<p class=\"note\">The largest finite output over ");
    put_chosen_processes(page);
    put(page->out, ", each on a log scale of its own. A log keeps the modules nearest the limit, "
                   "and one maximum "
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

#include "command/html/plot.h"

#include <math.h>

static const double HEIGHT = 100;

static double depth_of(double value, struct scale scale)
{
    double shown = fmin(fmax(value, scale.bottom), scale.top);
    double share = scale.is_logarithmic
                       ? (log(scale.top) - log(shown)) / (log(scale.top) - log(scale.bottom))
                       : (scale.top - shown) / (scale.top - scale.bottom);
    return HEIGHT * (isfinite(share) ? share : 1);
}

void put_plot_start(const struct page *page, const char *style, const char *description)
{
    put(page->out,
        "<div class=\"plot %s\"><svg viewBox=\"0 0 %zu %.0f\" preserveAspectRatio=\"none\" "
        "role=\"img\" aria-label=\"%s over steps\">",
        style, page->axis.count, HEIGHT, description);
}

void put_plot_end(const struct page *page)
{
    put(page->out, "</svg>");
}

/* Draws the run of known columns from `start`, and returns its end. */
static size_t put_run(const struct page *page, struct scale scale, const struct levels *levels,
                      size_t start)
{
    size_t column = start;
    put(page->out, "M%zu %.1f", start, depth_of(levels->values[start], scale));
    for (; column < page->axis.count && levels->is_known[column]; column++) {
        put(page->out, "V%.1fH%zu", depth_of(levels->values[column], scale), column + 1);
    }
    return column;
}

void put_line(const struct page *page, struct scale scale, const struct levels *levels)
{
    put(page->out, "<path class=\"line\" d=\"");
    for (size_t column = 0; column < page->axis.count; column++) {
        if (levels->is_known[column]) {
            column = put_run(page, scale, levels, column);
        }
    }
    put(page->out, "\"/>");
}

void put_area(const struct page *page, struct scale scale, const struct levels *upper,
              const struct levels *lower)
{
    put(page->out, "<path class=\"area\" d=\"");
    for (size_t start = 0; start < page->axis.count; start++) {
        if (!upper->is_known[start]) {
            continue;
        }
        size_t end = put_run(page, scale, upper, start);
        if (lower == NULL) {
            put(page->out, "V%.0fH%zu", HEIGHT, start);
        }
        for (size_t column = end; lower != NULL && column-- > start;) {
            put(page->out, "V%.1fH%zu", depth_of(lower->values[column], scale), column);
        }
        put(page->out, "Z");
        start = end;
    }
    put(page->out, "\"/>");
}

void put_scale(const struct page *page, struct scale scale)
{
    put(page->out, "</div><div class=\"scale\"><span>");
    put_magnitude(page->out, scale.top);
    put(page->out, "</span><span>");
    put_magnitude(page->out, scale.bottom);
    put(page->out, "</span></div>");
}

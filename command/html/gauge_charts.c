/* The loss and the gradient norm over steps: their mean as a line, and their range as a band. */
#include <math.h>

#include "command/html/plot.h"

enum {
    SHOWN_COURSES = 4
};

/* A range that is wider than this gets a logarithmic scale. */
static const double WIDEST_LINEAR = 10;

struct band {
    struct levels low;
    struct levels high;
    double sums[MAX_COLUMNS];
    double step_counts[MAX_COLUMNS];
    bool is_known;
};

/* The steps with one kind of loss, on every rank that was read. */
struct course_chart {
    json_t *series;
    struct band bands[GAUGE_COUNT];
    bool is_spiked[MAX_COLUMNS];
};

struct gathering {
    const struct step_axis *axis;
    struct course_chart charts[SHOWN_COURSES];
    size_t count;
    bool has_more;
};

static struct course_chart *chart_for(struct gathering *gathering, json_t *series)
{
    for (size_t i = 0; i < gathering->count; i++) {
        if (field_is(gathering->charts[i].series, "callers", string_field(series, "callers"))) {
            return &gathering->charts[i];
        }
    }
    if (gathering->count == SHOWN_COURSES) {
        gathering->has_more = true;
        return NULL;
    }
    gathering->charts[gathering->count].series = json_incref(series);
    return &gathering->charts[gathering->count++];
}

static void widen(struct levels *levels, size_t column, const json_t *number,
                  double (*choose)(double, double))
{
    double value = json_number_value(number);
    levels->values[column] =
        levels->is_known[column] ? choose(levels->values[column], value) : value;
    levels->is_known[column] = true;
}

/* The figures are the lowest, the mean and the highest. */
static void add_figures(struct band *band, const struct step_axis *axis, struct stretch stretch,
                        const json_t *figures)
{
    size_t end = axis_column_of(axis, stretch.last) + 1;
    for (size_t column = axis_column_of(axis, stretch.first); column < end; column++) {
        double steps = fmin(stretch.last + 1.0, (double)axis->starts[column + 1]) -
                       fmax(stretch.first, (double)axis->starts[column]);
        if (steps > 0) {
            widen(&band->low, column, json_array_get(figures, 0), fmin);
            widen(&band->high, column, json_array_get(figures, 2), fmax);
            band->sums[column] += steps * json_number_value(json_array_get(figures, 1));
            band->step_counts[column] += steps;
            band->is_known = true;
        }
    }
}

static void add_course(void *context, struct stretch stretch, json_t *series, const json_t *course)
{
    struct gathering *gathering = context;
    struct course_chart *chart = chart_for(gathering, series);
    if (chart == NULL) {
        return;
    }
    for (enum gauge gauge = 0; gauge < GAUGE_COUNT; gauge++) {
        const json_t *figures = json_object_get(course, gauge_field(gauge));
        if (json_is_array(figures)) {
            add_figures(&chart->bands[gauge], gathering->axis, stretch, figures);
        }
    }
    if (stretch.spiked.count > 0) {
        chart->is_spiked[axis_column_of(gathering->axis, stretch.spiked.first)] = true;
        chart->is_spiked[axis_column_of(gathering->axis, stretch.spiked.last)] = true;
    }
}

static struct scale scale_for(const struct band *band)
{
    struct scale scale = {.bottom = INFINITY, .top = -INFINITY};
    for (size_t column = 0; column < MAX_COLUMNS; column++) {
        if (band->low.is_known[column]) {
            scale.bottom = fmin(scale.bottom, band->low.values[column]);
            scale.top = fmax(scale.top, band->high.values[column]);
        }
    }
    scale.is_logarithmic = scale.bottom > 0 && scale.top > WIDEST_LINEAR * scale.bottom;
    return scale;
}

static void put_label(FILE *out, enum gauge gauge, const char *line, double last, bool is_log)
{
    const char *slash = strrchr(line, '/');
    put(out, "<div class=\"label\"><b>%s</b><span>", gauge_name(gauge));
    if (line[0] != '\0') {
        put(out, "<bdi>%s</bdi> · ", slash != NULL ? slash + 1 : line);
    }
    put(out, "%slast ", is_log ? "log scale · " : "");
    put_magnitude(out, last);
    put(out, "</span></div>");
}

/* Each column tells its figures when it is pointed at. */
static void put_cells(const struct page *page, const struct band *band, const bool *is_spiked)
{
    put(page->out, "<div class=\"cells\">");
    for (size_t column = 0; column < page->axis.count; column++) {
        if (!band->low.is_known[column]) {
            put(page->out, "<i></i>");
            continue;
        }
        put(page->out, is_spiked[column] ? "<i class=\"spike\" title=\"" : "<i title=\"");
        put_steps_of(page->out, &page->axis, column, column + 1);
        put(page->out, ": %.4g", band->low.values[column]);
        if (band->high.values[column] > band->low.values[column]) {
            put(page->out, " to %.4g", band->high.values[column]);
        }
        put(page->out, "\"></i>");
    }
    put(page->out, "</div>");
}

static void put_chart(const struct page *page, const struct course_chart *chart, enum gauge gauge,
                      bool needs_line)
{
    const struct band *band = &chart->bands[gauge];
    struct scale scale = scale_for(band);
    struct levels means = band->low;
    double last = 0;
    for (size_t column = 0; column < page->axis.count; column++) {
        if (means.is_known[column]) {
            last = means.values[column] = band->sums[column] / band->step_counts[column];
        }
    }
    put(page->out, "<div class=\"row chart\">");
    put_label(page->out, gauge, needs_line ? string_field(chart->series, "line") : "", last,
              scale.is_logarithmic);
    put_plot_start(page, "tall", gauge_name(gauge));
    put_area(page, scale, &band->high, &band->low);
    put_line(page, scale, &means);
    put_plot_end(page);
    put_cells(page, band, chart->is_spiked);
    put_scale(page, scale);
    put(page->out, "</div>\n");
}

static size_t count_known(const struct gathering *gathering, enum gauge gauge)
{
    size_t count = 0;
    for (size_t i = 0; i < gathering->count; i++) {
        count += gathering->charts[i].bands[gauge].is_known;
    }
    return count;
}

static void put_charts(const struct page *page, const struct gathering *gathering)
{
    size_t loss_count = count_known(gathering, GAUGE_LOSS);
    for (size_t i = 0; i < gathering->count; i++) {
        const struct course_chart *chart = &gathering->charts[i];
        /* A pipeline's earlier stages have no loss, and only repeat the last one's norm. */
        if (loss_count > 0 && !chart->bands[GAUGE_LOSS].is_known) {
            continue;
        }
        for (enum gauge gauge = 0; gauge < GAUGE_COUNT; gauge++) {
            if (chart->bands[gauge].is_known) {
                put_chart(page, chart, gauge, loss_count > 1);
            }
        }
    }
    put_axis(page->out, &page->axis);
}

static void put_section(const struct page *page, const struct gathering *gathering)
{
    put(page->out, "<section id=\"training\"><div class=\"head\"><h2>Loss and gradient norm</h2>"
                   "<ul class=\"legend\"><li><i class=\"mean\"></i>mean</li>"
                   "<li><i class=\"band\"></i>range over ranks and steps</li>"
                   "<li><i class=\"spike\"></i>spike</li></ul></div>\n");
    put_charts(page, gathering);
    put(page->out, "<p class=\"note\">Finite values, without any loss scale, of ");
    put_chosen_processes(page);
    put(page->out, ".");
    if (count_known(gathering, GAUGE_GRADIENT_NORM) == 0) {
        put(page->out, " No gradient norm was seen: it is read where the job clips by it.");
    }
    if (gathering->has_more) {
        put(page->out, " The job has more losses than are shown.");
    }
    put(page->out, "</p></section>\n");
}

void put_gauge_charts(const struct page *page)
{
    struct gathering gathering = {.axis = &page->axis};
    for (size_t i = 0; i < json_array_size(page->ranks); i++) {
        if (page->is_charted[i]) {
            read_series_items(page->paths[i], "training", add_course, &gathering);
        }
    }
    if (count_known(&gathering, GAUGE_LOSS) + count_known(&gathering, GAUGE_GRADIENT_NORM) > 0) {
        put_section(page, &gathering);
    }
    for (size_t i = 0; i < gathering.count; i++) {
        json_decref(gathering.charts[i].series);
    }
}

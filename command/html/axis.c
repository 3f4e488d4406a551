#include "command/html/axis.h"

#include <inttypes.h>

#include "command/html/markup.h"

/* The library keeps about this much around trouble, step by step. */
enum {
    STEPS_BEFORE_FOCUS = 7,
    STEPS_AFTER_FOCUS = 4,
    LEAST_COLUMNS_OF_SIDE = 8,
    TICK_COUNT = 8
};

static const double PERCENT = 100;

static void add_columns(struct step_axis *axis, uint64_t start, uint64_t end, uint64_t columns)
{
    columns = min_u64(columns, end - start);
    for (uint64_t i = 0; i < columns; i++) {
        axis->starts[axis->count++] = start + (end - start) * i / columns;
    }
    axis->starts[axis->count] = end;
}

struct step_axis axis_over(uint32_t first, uint32_t last, uint32_t focus)
{
    uint64_t end = (uint64_t)last + 1;
    struct step_axis axis = {.is_binned = end - first > MAX_COLUMNS};
    if (!axis.is_binned) {
        add_columns(&axis, first, end, MAX_COLUMNS);
        return axis;
    }
    uint64_t near = max_u64(focus, (uint64_t)first + STEPS_BEFORE_FOCUS) - STEPS_BEFORE_FOCUS;
    uint64_t far = min_u64((uint64_t)focus + STEPS_AFTER_FOCUS + 1, end);
    uint64_t shared = MAX_COLUMNS - (far - near);
    uint64_t before = shared * (near - first) / (end - first);
    before = max_u64(before, LEAST_COLUMNS_OF_SIDE);
    before = min_u64(before, shared - min_u64(end - far, LEAST_COLUMNS_OF_SIDE));
    add_columns(&axis, first, near, before);
    axis.detail_start = axis.count;
    add_columns(&axis, near, far, far - near);
    axis.detail_end = axis.count;
    add_columns(&axis, far, end, MAX_COLUMNS - axis.count);
    return axis;
}

bool axis_knows_steps(const struct step_axis *axis)
{
    return axis->starts[axis->count] > 1;
}

size_t axis_column_of(const struct step_axis *axis, uint64_t step)
{
    size_t column = 0;
    while (column + 1 < axis->count && axis->starts[column + 1] <= step) {
        column++;
    }
    return column;
}

void put_steps_of(FILE *out, const struct step_axis *axis, size_t start, size_t end)
{
    if (!axis_knows_steps(axis)) {
        put(out, "the whole run");
    } else if (axis->starts[end] == 1) {
        put(out, "before step 1");
    } else {
        put_range(out, "step", axis->starts[start], axis->starts[end] - 1);
    }
}

static double percent_at(const struct step_axis *axis, size_t column)
{
    return PERCENT * (double)column / (double)axis->count;
}

/* A narrow window drops the minor ticks. */
static void put_ticks(FILE *out, const struct step_axis *axis)
{
    size_t stride = (axis->count + TICK_COUNT - 1) / TICK_COUNT;
    for (size_t column = 0; column + stride / 2 < axis->count; column += stride) {
        put(out, "<span class=\"tick%s\" style=\"left:%.2f%%\">%'" PRIu64 "</span>",
            column / stride % 2 == 1 ? " minor" : "", percent_at(axis, column),
            axis->starts[column]);
    }
}

void put_axis(FILE *out, const struct step_axis *axis)
{
    put(out, "<div class=\"row axis\"><div class=\"label\">step</div><div class=\"ticks\">");
    if (axis_knows_steps(axis)) {
        put_ticks(out, axis);
    } else {
        put(out, "<span class=\"tick\">not known: the whole run</span>");
    }
    if (axis->is_binned) {
        put(out, "<span class=\"tick minor\" style=\"left:100%%\">%'" PRIu64 "</span>",
            axis->starts[axis->count] - 1);
        put(out, "<i class=\"detail\" style=\"left:%.2f%%;right:%.2f%%\"></i>",
            percent_at(axis, axis->detail_start), PERCENT - percent_at(axis, axis->detail_end));
    }
    put(out, "</div></div>\n");
}

void put_binning(FILE *out, const struct step_axis *axis)
{
    uint64_t widest = 0;
    for (size_t column = 0; column < axis->count; column++) {
        widest = max_u64(widest, axis->starts[column + 1] - axis->starts[column]);
    }
    if (axis->is_binned) {
        put(out, " Steps are binned, up to %'" PRIu64 " to a column; ", widest);
        put_steps_of(out, axis, axis->detail_start, axis->detail_end);
        put(out, ", marked on the axis, have a column each.");
    }
}

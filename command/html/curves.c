#include "command/html/curves.h"

#include <math.h>
#include <stdlib.h>

#include "common/base/heap.h"
#include "common/containers/table.h"

/* Each outweighs any share of the limit. */
static const double URGENCY_OF_BIRTH = 1;
static const double URGENCY_OF_SPIKE = 2;
static const double URGENCY_OF_ERROR = 4;

struct gathering {
    const struct step_axis *axis;
    struct curves curves;
    struct table by_name;
};

/* 0 for a type that a later release has added. */
static double limit_of(const json_t *series)
{
    for (enum dtype dtype = DTYPE_F64; dtype <= DTYPE_F8_E5M2; dtype++) {
        if (field_is(series, "dtype", float_format_of(dtype)->name)) {
            return float_limit(dtype);
        }
    }
    return 0;
}

static struct curve *curve_for(struct gathering *gathering, json_t *series)
{
    static const char *const FIELDS[] = {"module", "class", "region", "op", "phase", "dtype"};
    uint64_t key = 0;
    for (size_t i = 0; i < COUNT_OF(FIELDS); i++) {
        key = hash_string(hash_mix(key, i), string_field(series, FIELDS[i]));
    }
    struct curves *curves = &gathering->curves;
    struct curve *curve = table_get(&gathering->by_name, key);
    if (curve == NULL && limit_of(series) > 0) {
        curve = HEAP_NEW(struct curve);
        *curve = (struct curve){.series = json_incref(series),
                                .limit = limit_of(series),
                                .position = curves->all.count};
        table_put(&gathering->by_name, key, curve);
        APPEND(curves->all, curve);
    }
    return curve;
}

static enum health health_of(const json_t *peak)
{
    const char *word = json_string_value(json_array_get(peak, 2));
    if (word == NULL) {
        return HEALTH_FINITE;
    }
    return strcmp(word, "born") == 0 ? HEALTH_BORN : HEALTH_BAD;
}

static void add_peak(void *context, struct stretch stretch, json_t *series, const json_t *peak)
{
    struct gathering *gathering = context;
    const struct step_axis *axis = gathering->axis;
    struct curve *curve = stretch.last >= axis->starts[0] ? curve_for(gathering, series) : NULL;
    if (curve == NULL) {
        return;
    }
    double abs_max = json_number_value(json_array_get(peak, 1));
    curve->peak = abs_max > curve->peak ? abs_max : curve->peak;
    bool has_finite = abs_max > 0 || health_of(peak) == HEALTH_FINITE;
    size_t first_bad = axis_column_of(axis, stretch.bad.first);
    size_t last_bad = axis_column_of(axis, stretch.bad.last);
    size_t end = axis_column_of(axis, stretch.last) + 1;
    for (size_t column = axis_column_of(axis, stretch.first); column < end; column++) {
        struct levels *levels = &curve->abs_max;
        levels->is_known[column] = levels->is_known[column] || has_finite;
        levels->values[column] = fmax(levels->values[column], abs_max);
        if (first_bad <= column && column <= last_bad) {
            curve->health[column] = (uint8_t)max_u64(curve->health[column], health_of(peak));
        }
    }
}

static bool is_series_of(const json_t *series, const json_t *finding)
{
    return field_is(series, "module", string_field(finding, "module")) &&
           field_is(series, "phase", string_field(finding, "phase"));
}

static double urgency_of(const struct page *page, const struct curve *curve)
{
    bool has_birth = memchr(curve->health, HEALTH_BORN, MAX_COLUMNS) != NULL;
    double urgency = has_birth ? URGENCY_OF_BIRTH : 0;
    for (size_t i = 0; i < min_u64(json_array_size(page->groups), SHOWN_GROUPS); i++) {
        const json_t *finding = group_leader(page->groups, i);
        if (has_birth && is_origin(finding) && is_series_of(curve->series, finding)) {
            urgency = URGENCY_OF_ERROR;
        } else if (has_field(finding, "abs_max") && is_series_of(curve->series, finding)) {
            urgency = fmax(urgency, URGENCY_OF_SPIKE);
        }
    }
    return urgency + curve->peak / curve->limit;
}

static int compare_curves(const void *left, const void *right)
{
    const struct curve *a = *(struct curve *const *)left;
    const struct curve *b = *(struct curve *const *)right;
    return IN_TURN(COMPARE(b->urgency, a->urgency), COMPARE(a->position, b->position));
}

struct curves curves_of(const struct page *page)
{
    struct gathering gathering = {.axis = &page->axis};
    struct curves *curves = &gathering.curves;
    for (size_t i = 0; i < json_array_size(page->ranks); i++) {
        if (page->is_charted[i]) {
            read_series_items(page->paths[i], "peaks", add_peak, &gathering);
        }
    }
    heap_free(gathering.by_name.slots);
    for (size_t i = 0; i < curves->all.count; i++) {
        curves->all.items[i]->urgency = urgency_of(page, curves->all.items[i]);
    }
    SORT(curves->all, compare_curves);
    return *curves;
}

void curves_free(struct curves *curves)
{
    for (size_t i = 0; i < curves->all.count; i++) {
        json_decref(curves->all.items[i]->series);
        heap_free(curves->all.items[i]);
    }
    heap_free((void *)curves->all.items);
}
